use super::*;

pub async fn a_million_runs_are_found_by_index_and_trimmed_to_the_cap(store: &Store) {
    let run = |number: i64, phase: &'static str| {
        let job = format!("job-{}", number % 1000).into();
        Run {
            id: T0 * 1_000_000 + number,
            namespace: "shop".into(),
            job,
            phase: phase.into(),
            ..Run::default()
        }
    };
    let first = (0..1000).map(|number| {
        if number == 7 {
            (Worth::Failure, run(7, "Failed"))
        } else {
            (Worth::Frequent, run(number, "Succeeded"))
        }
    });
    store
        .write(
            &Batch {
                runs: first.collect(),
                ..Batch::default()
            },
            None,
        )
        .await
        .unwrap();
    for step in (0..10).map(|doubling| 1000 << doubling) {
        let copies = format!(
            "id + {step}, first_id + {step}, namespace, job, first_due, last_due, phase, kind, worth, size, body, seq + {step}, source"
        );
        execute(
            store,
            &format!(
                "INSERT INTO xxl_runs SELECT {copies} FROM xxl_runs WHERE kind = 0 ORDER BY id"
            ),
        )
        .await;
    }
    let count = async || {
        store
            .fetch(store.statement("SELECT COUNT(*) FROM xxl_runs"))
            .await
            .unwrap()[0]
            .get::<i64, _>(0)
    };
    assert!(count().await > 1_000_000);

    let (explain, column) = match store.dialect {
        Dialect::Sqlite => ("EXPLAIN QUERY PLAN", 3),
        Dialect::Postgres => ("EXPLAIN", 0),
        Dialect::MySql => ("EXPLAIN FORMAT=JSON", 0),
    };
    if store.dialect != Dialect::Sqlite {
        // These servers do so by themselves, a little later.
        execute(
            store,
            if store.dialect == Dialect::MySql {
                "ANALYZE TABLE xxl_runs"
            } else {
                "ANALYZE xxl_runs"
            },
        )
        .await;
    }
    let failed = |query| Query {
        failed: true,
        ..query
    };
    for (query, index) in [
        (query("job-8"), "xxl_runs_of_job"),
        (failed(query("job-7")), "xxl_runs_unusual"),
        (
            failed(Query {
                job: None,
                ..query("")
            }),
            "xxl_runs_unusual",
        ),
    ] {
        let mut select = store.select(
            &query,
            &format!("id >= 0 AND id < {}", i64::MAX),
            query.limit,
        );
        select.text = format!("{explain} {}", select.text);
        let text = |row: &sqlx::any::AnyRow| {
            row.try_get(column)
                .unwrap_or_else(|_| String::from_utf8(row.get(column)).unwrap())
        };
        let plan: String = store
            .fetch(select)
            .await
            .unwrap()
            .iter()
            .map(text)
            .collect();
        let used = if store.dialect == Dialect::MySql {
            format!("\"key\": \"{index}")
        } else {
            index.to_owned()
        };
        assert!(plan.contains(&used), "{plan}");
    }

    let cap = 300 << 20;
    assert!(store.trim(Wall(T0 * 1000), 30, i64::MAX).await.unwrap() > cap);
    assert!(
        (cap / 2..cap).contains(&store.trim(Wall(T0 * 1000), 30, cap).await.unwrap())
            && count().await < 1_000_000
    );
    assert_eq!(
        store.runs(&failed(query("job-7"))).await.unwrap(),
        [run(7, "Failed")],
        "the oldest row of all is a failure"
    );
    if store.dialect == Dialect::Sqlite {
        let pages = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        assert!(store.fetch(store.statement(pages)).await.unwrap()[0].get::<i64, _>(0) < cap);
    }
}
