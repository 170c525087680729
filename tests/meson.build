subdir('unit')
subdir('simulation')
