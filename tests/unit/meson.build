# Unit tests of the library's pure parts.
