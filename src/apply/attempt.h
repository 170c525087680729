/* What the applier's parts share: one attempt at one change. */
#pragma once

#include "apply/applier.h"
#include "apply/local_rows.h"

typedef enum {
    STANDING_PENDING,
    STANDING_WAITING,
    STANDING_APPLIED,
    STANDING_FAILED, /* refused, or applied without what others refer to */
} Standing;

struct Applier {
    Node *node;
    ApplyMode mode;
    KeyMap *keys;
    ApplyHooks hooks;
    Following following;
    uint64_t seed; /* of conflicts' refs */
    Store *changes;
    uint64_t count;
    Store *referenced; /* a list of the updates that may change what children refer to */
    /* A change with no entry is applied if the first pass has gone by it, and else pending. */
    Store *standings;
    Buffer passed;
    bool passed_all;
    Store *waiters; /* lists, by the name of the change waited for */
    Store *woken;   /* a list */

    /* While a cycle is being broken, writes go unchecked and are verified together. */
    bool in_trial;
    Store *stuck;   /* a list */
    Store *aside;   /* by name: the row as it was, and its temporary values */
    Store *written; /* by name: the change as it took effect */
    const Table *all_aside;
    int64_t aside_serial;
    Buffer packed;
};

typedef enum {
    VERDICT_APPLIED,
    VERDICT_REFUSED,
    VERDICT_BLOCKED,
} Verdict;

typedef struct {
    Applier *applier;
    Slice name;
    const Change *sent;
    Change *change;
    const ForeignKey *orphaned;
    Verdict verdict;
    Refusal refusal;
    Buffer blocker; /* empty if it is not known what blocks the change */
    bool withheld;  /* applied, but not with the values that its dependents refer to */
} Attempt;

/* applier.c */
Standing applier_standing(Applier *applier, Slice name);
bool applier_is_open(Applier *applier, Slice name);
int64_t applier_ref(const Applier *applier, Slice name);
/* Copies a list's item to `name`, and returns the change of that name, or NULL past the end. */
Change *applier_listed(Applier *applier, Store *list, uint64_t index, Buffer *name);
void applier_add_prepared(Applier *applier, const Change *change, Buffer *name);

/* attempt.c */
Attempt attempt_start(Applier *applier, Slice name, const Change *sent);
void attempt_clear(Attempt *attempt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)
void attempt_run(Attempt *attempt);
void attempt_report_refusal(Attempt *attempt);

/* constraints.c. Each returns false once it has refused or blocked the attempt. */
bool constraints_check_dependence(Attempt *attempt, const Value *current, const Value *row);
bool constraints_check_parents(Attempt *attempt, const Value *current, const Value *row);
bool constraints_check_children(Attempt *attempt, const Value *current, const Value *row);
/* After a duplicate: returns true if the rival has stepped aside and the write may be repeated. */
bool constraints_clear_rival(Attempt *attempt, const Value *current, const Value *row);
bool constraints_has_children(Attempt *attempt, const Value *row);

/* implied.c */
void implied_add_all(Applier *applier);
