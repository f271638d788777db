// An extension that gives the sqlite3 shell `now()`: its own clock is only good to a millisecond.
#include <sqlite3ext.h>

#include "clock.h"

SQLITE_EXTENSION_INIT1

static void answer(sqlite3_context *context, int count, sqlite3_value **values) {
    sqlite3_result_int64(context, now());
}

int sqlite3_extension_init(sqlite3 *database, char **error, const sqlite3_api_routines *api) {
    SQLITE_EXTENSION_INIT2(api);
    return sqlite3_create_function(database, "now", 0, SQLITE_UTF8, NULL, answer, NULL, NULL);
}
