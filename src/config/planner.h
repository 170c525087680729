/* What the two halves of planning share. */
#pragma once

#include "config/plan.h"

typedef struct {
    const json_t *settings; /* the table's node in the config, or NULL */
    json_t *territory;      /* its rules as a shape lists them */
    bool everywhere;        /* `territory: all` */
} TablePlan;

/* Table.synced and Column.synced say what is still meant to be synced. */
typedef struct {
    Db *db;
    Schema *catalog;
    const json_t *config;
    Fault *fault;
    TablePlan *tables; /* by Table.position */
} Planner;

/* These fail with the nearest name, and then return NULL or -1. */
Table *planner_table(const Planner *planner, const json_t *node, const char *name);
int planner_column(const Planner *planner, const Table *table, const json_t *node,
                   const char *name);

/* The same for a column that a rule needs on every side. */
int planner_synced_column(const Planner *planner, const Table *table, const json_t *node,
                          const char *name);

/* Gives each table its territory rules, or drops it under `others: skip`. */
void planner_route(Planner *planner);
