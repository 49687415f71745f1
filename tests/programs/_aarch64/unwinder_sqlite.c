// The fast unwinder agrees with libgcc on every allocation of SQLite's shell.
// needs: command=sqlite3
// text: \b\d{5,} stacks were compared with libgcc's, and 0 differed
// run: GPULEAK_CHECK_UNWINDER=1
#include "case.h"

int main(void) {
  execlp("sqlite3", "sqlite3", ":memory:",
         "create table rows(id integer primary key, name text, document text);"
         "with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 6000)"
         "  insert into rows select n, printf('name %d', n % 97), json_object('n', n) from numbers;"
         "create index by_name on rows(name);"
         "select count(*), max(length(list)) from"
         "  (select group_concat(json_extract(document, '$.n')) as list from rows group by upper(name));"
         "select count(*) from rows a join rows b on a.name = b.name where a.id < 100;"
         "delete from rows where id % 2; vacuum;",
         NULL);
  return 1;
}
