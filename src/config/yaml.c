/* From a YAML file to config nodes. */
#include "config/config.h"

#include <errno.h>
#include <yaml.h>

enum {
    FILE_BYTES_MAX = 4 << 20,
    DEPTH_MAX = 16,
    NODES_MAX = 500000, /* counting an alias as what it stands for */
};

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *path;
    Fault *fault;
    json_t *anchors; /* name to [node, its count of nodes] */
    json_int_t nodes;
} Parser;

static void fail(Parser *parser, size_t line, const char *hint, const char *problem)
{
    fault_misuse(parser->fault, hint, "%s:%zu: %s", parser->path, line + 1, problem);
}

static bool advance(Parser *parser)
{
    yaml_event_delete(&parser->event);
    if (fault_ok(parser->fault) && !yaml_parser_parse(&parser->parser, &parser->event)) {
        const yaml_parser_t *state = &parser->parser;
        bool unreadable = state->error == YAML_READER_ERROR;
        size_t line = state->problem_mark.line;
        for (const uint8_t *at = state->input.string.start;
             unreadable && at < state->input.string.start + state->problem_offset; at++) {
            line += *at == '\n';
        }
        fail(parser, line,
             unreadable ? "save the file as UTF-8"
                        : "this is not valid YAML: indent with spaces, not tabs, and put a space "
                          "after each colon",
             state->problem);
    }
    return fault_ok(parser->fault);
}

static json_t *read_node(Parser *parser, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX */
static json_t *read_list(Parser *parser, int depth)
{
    json_t *list = json_array();
    while (advance(parser) && parser->event.type != YAML_SEQUENCE_END_EVENT) {
        json_array_append_new(list, read_node(parser, depth + 1));
    }
    return list;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX */
static json_t *read_map(Parser *parser, int depth)
{
    json_t *map = json_object();
    while (advance(parser) && parser->event.type != YAML_MAPPING_END_EVENT) {
        size_t line = parser->event.start_mark.line;
        if (parser->event.type != YAML_SCALAR_EVENT) {
            fail(parser, line, NULL, "a key must be a plain name");
            break;
        }
        g_autofree char *key = g_strdup((const char *)parser->event.data.scalar.value);
        if (json_object_get(map, key) != NULL) {
            g_autofree char *problem = g_strdup_printf("\"%s\" is given twice", key);
            fail(parser, line, "keep one of them", problem);
        }
        if (advance(parser)) {
            /* Errors about a setting point at its name. */
            g_autoptr(json_t) value = read_node(parser, depth + 1);
            json_t *placed = json_copy(value);
            json_object_set_new(placed, "line", json_integer((json_int_t)line + 1));
            json_object_set_new(map, key, placed);
        }
    }
    return map;
}

static json_t *read_alias(Parser *parser)
{
    const json_t *anchor =
        json_object_get(parser->anchors, (const char *)parser->event.data.alias.anchor);
    if (anchor == NULL) {
        fail(parser, parser->event.start_mark.line, "quote a value that starts with *",
             "this alias has no anchor");
        return json_object();
    }
    parser->nodes += json_integer_value(json_array_get(anchor, 1));
    return json_incref(json_array_get(anchor, 0));
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX */
static json_t *read_node(Parser *parser, int depth)
{
    const yaml_event_t *event = &parser->event;
    json_int_t first = parser->nodes++;
    if (depth > DEPTH_MAX || parser->nodes > NODES_MAX) {
        fail(parser, event->start_mark.line, NULL, "the config is too large or too deeply nested");
        return json_object();
    }
    if (event->type == YAML_ALIAS_EVENT) {
        return read_alias(parser);
    }
    json_t *node = json_pack("{sI}", "line", (json_int_t)event->start_mark.line + 1);
    g_autofree char *anchor = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = g_strdup((const char *)event->data.scalar.anchor);
        const char *text = (const char *)event->data.scalar.value;
        if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
            (text[0] != '\0' && strcmp(text, "~") != 0)) {
            json_object_set_new(node, "text", json_of_text(text));
        }
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = g_strdup((const char *)event->data.sequence_start.anchor);
        json_object_set_new(node, "list", read_list(parser, depth));
    } else {
        anchor = g_strdup((const char *)event->data.mapping_start.anchor);
        json_object_set_new(node, "map", read_map(parser, depth));
    }
    if (anchor != NULL) {
        json_object_set_new(parser->anchors, anchor,
                            json_pack("[OI]", node, parser->nodes - first));
    }
    return node;
}

static bool is_empty(const json_t *node)
{
    return json_object_size(node) <= 1;
}

static json_t *read_documents(Parser *parser)
{
    json_t *root = json_object();
    while (advance(parser) && parser->event.type != YAML_STREAM_END_EVENT) {
        if (parser->event.type != YAML_DOCUMENT_START_EVENT || !advance(parser)) {
            continue;
        }
        size_t line = parser->event.start_mark.line;
        g_autoptr(json_t) document = read_node(parser, 0);
        if (!is_empty(document) && !is_empty(root)) {
            fail(parser, line, "remove the --- line", "a second YAML document starts here");
        } else if (!is_empty(document)) {
            json_object_update(root, document);
        }
    }
    return root;
}

json_t *config_parse_yaml(const char *path, Fault *fault)
{
    g_autofree uint8_t *text = g_malloc(FILE_BYTES_MAX + 1);
    FILE *file = fopen(path, "rbe");
    size_t size = file != NULL ? fread(text, 1, FILE_BYTES_MAX + 1, file) : 0;
    if (file == NULL || ferror(file)) {
        fault_misuse(fault, NULL, "cannot read %s: %s", path, g_strerror(errno));
    } else if (size > FILE_BYTES_MAX) {
        fault_misuse(fault, NULL, "%s is over 4 MiB, too large for a config", path);
    }
    if (file != NULL) {
        (void)fclose(file);
    }
    Parser parser = {.path = path, .fault = fault, .anchors = json_object()};
    yaml_parser_initialize(&parser.parser);
    yaml_parser_set_input_string(&parser.parser, text, size);
    g_autoptr(json_t) root = read_documents(&parser);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.parser);
    json_decref(parser.anchors);
    json_object_set_new(root, "file", json_of_text(path));
    return fault_ok(fault) ? g_steal_pointer(&root) : NULL;
}
