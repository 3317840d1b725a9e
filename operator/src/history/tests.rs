//! One suite for the three stores, on real servers.

use sqlx::Row;
use xxl_e2e::database::Database;
use xxl_e2e::programs::Workshop;
use xxl_scheduler::{Job, JobKey, Millis, Now, Outcome, Phase, Record, Second};

use super::intake::Intake;
use super::run::{Batch, Query, Run, Worth};
use super::store::{Dialect, Store};

const T0: Second = 1_799_020_800;
const DAY: Millis = 86_400_000;

fn query(job: &str) -> Query {
    Query { namespace: Some("shop".into()), job: Some(job.into()), limit: 100, ..Query::default() }
}

async fn execute(store: &Store, sql: &str) {
    for statement in sql.split(';').filter(|statement| !statement.trim().is_empty()) {
        store.execute(vec![store.statement(statement)]).await.unwrap();
    }
}

async fn clear(store: &Store) {
    execute(store, "DELETE FROM xxl_runs; DELETE FROM xxl_logs; DELETE FROM xxl_totals").await;
}

async fn format_1_opens_whole(store: &Store) {
    let fixture = include_str!("../../fixtures/history-1.sql");
    execute(store, fixture).await;
    if store.dialect == Dialect::Sqlite {
        execute(store, "UPDATE xxl_runs SET body = CAST(body AS BLOB); UPDATE xxl_logs SET tail = CAST(tail AS BLOB)").await;
    }
    let failed = store.runs(&query("settle")).await.unwrap().remove(0);
    assert!(fixture.contains(&serde_json::to_string(&failed).unwrap()), "{failed:?}");
    assert_eq!(store.log(failed.id).await.unwrap().as_deref(), Some("overdrawn"));
    let ticks = store.runs(&query("tick")).await.unwrap();
    assert_eq!((ticks.len(), ticks[0].due, ticks[0].finished), (2, T0 + 2, Some(T0 * 1000 + 2007)));
    assert_eq!(ticks[0].place, Some(("http://10.0.0.2:9999/".into(), Some("orders-1".into()))));
    assert_eq!(store.totals(&query("tick")).await.unwrap(), [(20822, [2, 0, 0, 2, 0, 0, 0, 0])].into());
}

/// Enough jobs that their successes share rows. One of them fails every seventh second.
async fn every_run_comes_back_once_through_any_paging(store: &Store) {
    let (mut intake, mut written) = (Intake::default(), Vec::new());
    let hostile = "'); DROP TABLE xxl_runs; -- $1 ? \\ \0 余额 😀";
    for (second, number) in (0..30).flat_map(|second| (0..300).map(move |number| (second, number))) {
        let job = Job { key: JobKey(number), namespace: "shop".into(), name: format!("job-{number}").into(), ..Job::default() };
        let (due, fails) = (T0 + second, number == 5 && second % 7 == 0);
        let outcome = Outcome {
            id: due as u64 * 1_000_000 + number,
            due,
            shards: 1,
            attempt: 1,
            phase: if fails { Phase::Failed } else { Phase::Succeeded },
            message: if fails { hostile.into() } else { String::new() },
            started: Some(due * 1000 + 20),
            finished: Some(due * 1000 + 50),
            ..Outcome::default()
        };
        let log_tail = outcome.message.clone();
        let mut record = Record { job: job.into(), request: None, outcome, log_tail, replayed: false };
        written.push(Run::of(&record));
        assert!(intake.take(Now { wall: due * 1000 + 100, mono: 0 }, &mut record));
    }
    intake.sweep(Now::default(), true);
    let batch = intake.batch();
    assert!(batch.runs.len() < written.len() / 5);
    for _ in 0..2 {
        store.write(&batch).await.unwrap();
    }
    written.reverse();

    let all = Query { job: None, limit: 499, ..query("") };
    let of_one = || Query { limit: 4, ..query("job-5") };
    for mut query in [all, of_one(), Query { failed: true, ..of_one() }, Query { due: Some(T0 + 15), ..of_one() }] {
        let (expected, mut found): (Vec<_>, _) = (written.iter().filter(|run| query.admits(run)).cloned().collect(), Vec::new());
        while let page @ [.., last] = &store.runs(&query).await.unwrap()[..] {
            query.before = Some(last.id);
            found.extend_from_slice(page);
        }
        assert!(!expected.is_empty() && found == expected, "{} of {} for {query:?}", found.len(), expected.len());
    }
    assert_eq!(store.runs(&Query::for_id("shop", written[700].id)).await.unwrap(), [written[700].clone()]);
    assert_eq!(store.runs(&Query::for_id("other", written[700].id)).await.unwrap(), []);
    assert_eq!(store.runs(&query("JOB-5' OR ''='")).await.unwrap(), []);
    assert_eq!(store.log(T0 * 1_000_000 + 5).await.unwrap().as_deref(), Some(hostile));
    store.add_totals(intake.tallies()).await.unwrap();
    assert_eq!(store.totals(&query("job-5")).await.unwrap()[&(T0 / 86_400)], [25, 5, 0, 0, 30, 0, 0, 0]);

    assert!(store.trim(T0 * 1000 + 29 * DAY, 30, i64::MAX).await.unwrap() > 0);
    assert_eq!(store.trim(T0 * 1000 + 31 * DAY, 30, i64::MAX).await.unwrap(), 0);
    assert!(store.totals(&query("job-5")).await.unwrap().is_empty());
}

async fn a_million_runs_are_found_by_index_and_trimmed_to_the_cap(store: &Store) {
    let run = |number: i64, phase: &str| {
        let job = format!("job-{}", number % 1000).into();
        Run { id: T0 * 1_000_000 + number, namespace: "shop".into(), job, phase: phase.into(), ..Run::default() }
    };
    let first = (0..1000)
        .map(|number| if number == 7 { (Worth::Failure, run(7, "Failed")) } else { (Worth::Frequent, run(number, "Succeeded")) });
    store.write(&Batch { runs: first.collect(), logs: Vec::new() }).await.unwrap();
    for step in (0..10).map(|doubling| 1000 << doubling) {
        let copies =
            format!("id + {step}, first_id + {step}, namespace, job, first_due, last_due, phase, kind, worth, size, body");
        execute(store, &format!("INSERT INTO xxl_runs SELECT {copies} FROM xxl_runs WHERE kind = 0 ORDER BY id")).await;
    }
    let count = async || store.fetch(store.statement("SELECT COUNT(*) FROM xxl_runs")).await.unwrap()[0].get::<i64, _>(0);
    assert!(count().await > 1_000_000);

    let (explain, column) = match store.dialect {
        Dialect::Sqlite => ("EXPLAIN QUERY PLAN", 3),
        Dialect::Postgres => ("EXPLAIN", 0),
        Dialect::MySql => ("EXPLAIN FORMAT=JSON", 0),
    };
    if store.dialect != Dialect::Sqlite {
        // These servers do so by themselves, a little later.
        execute(store, if store.dialect == Dialect::MySql { "ANALYZE TABLE xxl_runs" } else { "ANALYZE xxl_runs" }).await;
    }
    let failed = |query| Query { failed: true, ..query };
    for (query, index) in [
        (query("job-8"), "xxl_runs_of_job"),
        (failed(query("job-7")), "xxl_runs_unusual"),
        (failed(Query { job: None, ..query("") }), "xxl_runs_unusual"),
    ] {
        let mut select = store.select(&query, &format!("id >= 0 AND id < {}", i64::MAX), query.limit);
        select.text = format!("{explain} {}", select.text);
        let text = |row: &sqlx::any::AnyRow| row.try_get(column).unwrap_or_else(|_| String::from_utf8(row.get(column)).unwrap());
        let plan: String = store.fetch(select).await.unwrap().iter().map(text).collect();
        let used = if store.dialect == Dialect::MySql { format!("\"key\": \"{index}") } else { index.to_owned() };
        assert!(plan.contains(&used), "{plan}");
    }

    let cap = 300 << 20;
    assert!(store.trim(T0 * 1000, 30, i64::MAX).await.unwrap() > cap);
    assert!((cap / 2..cap).contains(&store.trim(T0 * 1000, 30, cap).await.unwrap()) && count().await < 1_000_000);
    assert_eq!(store.runs(&failed(query("job-7"))).await.unwrap(), [run(7, "Failed")], "the oldest row of all is a failure");
    if store.dialect == Dialect::Sqlite {
        let pages =
            "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        assert!(store.fetch(store.statement(pages)).await.unwrap()[0].get::<i64, _>(0) < cap);
    }
}

async fn suite(url: &str) {
    format_1_opens_whole(&Store::open(url).unwrap()).await;
    let store = Store::open(url).unwrap();
    clear(&store).await;
    every_run_comes_back_once_through_any_paging(&store).await;
    a_million_runs_are_found_by_index_and_trimmed_to_the_cap(&store).await;
}

#[tokio::test]
async fn sqlite() {
    let folder = Workshop::new();
    suite(&format!("sqlite://{}?mode=rwc", folder.path("history.db").display())).await;
}

#[tokio::test]
async fn postgres() {
    if let Some(database) = Database::postgres() {
        suite(&database.url).await;
    }
}

#[tokio::test]
async fn mariadb() {
    if let Some(database) = Database::mariadb() {
        suite(&database.url).await;
    }
}
