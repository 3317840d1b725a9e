use super::*;
use crate::report::history::changes::Cursor;

async fn pull(into: &Store, from: &Store) -> usize {
    let (asker, mut rows) = (into.head().await.unwrap().store, 0);
    let mut cursor = into
        .cursor(
            from.changes(Cursor::default(), asker)
                .await
                .unwrap()
                .through
                .store,
        )
        .await
        .unwrap();
    loop {
        let changes = from.changes(cursor, asker).await.unwrap();
        into.write(&changes.batch, Some(changes.through))
            .await
            .unwrap();
        (cursor, rows) = (changes.through, rows + changes.batch.rows());
        if cursor.seq == changes.head {
            return rows;
        }
    }
}

#[tokio::test]
async fn three_stores_that_pull_from_each_other_come_to_agree_and_then_rest() {
    let folder = Workshop::new();
    store_fixture(&sqlite_url(&folder, "a"), 1, SCHEMA_1).await;
    let stores = ["a", "b", "c"].map(|name| Store::open(&sqlite_url(&folder, name)).unwrap());
    // The later leader ends runs with lower ids, and both have more than a page.
    for (origin, seconds) in [(1, 3000..6000), (2, 0..3000)] {
        let mut intake = Intake::default();
        intake.begin_term(Now::default(), origin, 0);
        seconds.for_each(|second| take(&mut intake, ended(1, second, Phase::Failed, "overdrawn")));
        flush(&mut intake, &stores[origin as usize]).await;
        pull(&stores[0], &stores[origin as usize]).await;
    }
    let mut rows = [0; 4];
    for round in &mut rows {
        for (into, from) in [(0, 1), (1, 2), (2, 0), (1, 0), (2, 1), (0, 2)] {
            *round += pull(&stores[into], &stores[from]).await;
        }
    }
    assert!(rows[0] > 0 && rows[3] == 0, "{rows:?}");
    for store in &stores {
        fixture_is_whole(store, SCHEMA_1).await;
        assert_eq!(
            store
                .runs(&Query {
                    limit: 10_000,
                    ..query("job-1")
                })
                .await
                .unwrap()
                .len(),
            6000
        );
        assert_eq!(outcomes_today(store, "job-1").await, [0, 6000, 0]);
        assert_eq!(
            store.log(T0 * 1_000_000 + 1).await.unwrap().as_deref(),
            Some("overdrawn")
        );
    }
}
