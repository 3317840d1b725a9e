//! One store interface over SQLite, PostgreSQL and MySQL. Numbers are written into statements; text is always bound.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, bail};
use sqlx::any::{AnyArguments, AnyPoolOptions, AnyRow};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyPool, Arguments, AssertSqlSafe, Row, SqlSafeStr};
use tokio::sync::OnceCell;
use xxl_scheduler::Phase;

use super::run::{Batch, Query, ROW_SPAN, Run};

pub const ROWS_PER_STATEMENT: usize = 200;
/// Rows that straddle the start of a page: one for each job that runs every few seconds.
const STRADDLING_ROWS: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    MySql,
}

pub struct Store {
    pub dialect: Dialect,
    pool: AnyPool,
    migrated: OnceCell<()>,
}

pub struct Statement {
    dialect: Dialect,
    pub text: String,
    values: AnyArguments,
}

impl Statement {
    pub fn push(&mut self, text: impl std::fmt::Display) -> &mut Self {
        let _ = write!(self.text, "{text}");
        self
    }

    pub fn bind<'q, T: sqlx::Encode<'q, sqlx::Any> + sqlx::Type<sqlx::Any>>(&mut self, value: T) -> &mut Self {
        // Text and bytes always encode.
        let _ = self.values.add(value);
        let position = self.values.len();
        if self.dialect == Dialect::Postgres { self.push(format_args!("${position}")) } else { self.push('?') }
    }

    /// What follows an insert's rows: the assignments for a row that exists. `NEW(column)` is the value that was offered.
    pub fn on_conflict(&mut self, key: &str, assignments: &str) -> &mut Self {
        match self.dialect {
            Dialect::MySql => self.push(" ON DUPLICATE KEY UPDATE ").push(assignments.replace("NEW(", "VALUES(")),
            _ => self.push(format_args!(" ON CONFLICT ({key}) DO UPDATE SET ")).push(assignments.replace("NEW(", "(excluded.")),
        }
    }

    /// Each text is new, so keeping it prepared would only fill the connection's cache.
    fn query(self) -> sqlx::query::Query<'static, sqlx::Any, AnyArguments> {
        sqlx::query_with(AssertSqlSafe(self.text), self.values).persistent(false)
    }
}

impl Store {
    /// Connects only when first used, so that a dead database holds nothing up.
    pub fn open(url: &str) -> anyhow::Result<Self> {
        let url = url.trim();
        let dialect = match url.split(':').next() {
            Some("sqlite") => Dialect::Sqlite,
            Some("postgres" | "postgresql") => Dialect::Postgres,
            Some("mysql" | "mariadb") => Dialect::MySql,
            _ => bail!("it must start with postgres:// or mysql://"),
        };
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().max_connections(4).acquire_timeout(Duration::from_secs(5));
        let options = options.after_connect(move |connection, _| {
            Box::pin(async move {
                if dialect == Dialect::Sqlite {
                    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608; \
                                    PRAGMA cache_size = -1024";
                    sqlx::raw_sql(settings).execute(connection).await?;
                }
                Ok(())
            })
        });
        let connect = sqlx::ConnectOptions::disable_statement_logging(url.parse::<sqlx::any::AnyConnectOptions>()?);
        Ok(Self { dialect, pool: options.connect_lazy_with(connect), migrated: OnceCell::new() })
    }

    async fn pool(&self) -> anyhow::Result<&AnyPool> {
        let first = match self.dialect {
            Dialect::Sqlite => include_str!("../../migrations/1.sqlite.sql"),
            Dialect::Postgres => include_str!("../../migrations/1.postgres.sql"),
            Dialect::MySql => include_str!("../../migrations/1.mysql.sql"),
        };
        let migrate = || async {
            let first = Migration::new(1, "history".into(), MigrationType::Simple, first.into_sql_str(), false);
            let mut migrator = Migrator::with_migrations(vec![first]);
            // A replica of the next release may have been here first.
            migrator.set_ignore_missing(true);
            migrator.run(&self.pool).await.context("cannot prepare the history's tables")
        };
        self.migrated.get_or_try_init(migrate).await?;
        Ok(&self.pool)
    }

    pub fn statement(&self, text: impl Into<String>) -> Statement {
        Statement { dialect: self.dialect, text: text.into(), values: AnyArguments::default() }
    }

    /// A sum that every dialect gives as a 64-bit integer.
    pub fn sum(&self, column: &str) -> String {
        format!("CAST(COALESCE(SUM({column}), 0) AS {})", if self.dialect == Dialect::MySql { "SIGNED" } else { "BIGINT" })
    }

    pub async fn fetch(&self, statement: Statement) -> anyhow::Result<Vec<AnyRow>> {
        Ok(statement.query().fetch_all(self.pool().await?).await?)
    }

    /// All of them or none.
    pub async fn execute(&self, statements: impl IntoIterator<Item = Statement>) -> anyhow::Result<()> {
        let mut transaction = self.pool().await?.begin().await?;
        for statement in statements {
            statement.query().execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// A run that is there already stays as it is, and a log is replaced. Returns the space that they take at most.
    pub async fn write(&self, batch: &Batch) -> anyhow::Result<usize> {
        let (mut statements, mut bytes) = (Vec::new(), 0);
        for runs in batch.runs.chunks(ROWS_PER_STATEMENT) {
            let mut insert = self.statement(
                "INSERT INTO xxl_runs (id, first_id, first_due, last_due, phase, kind, worth, size, namespace, job, body) VALUES ",
            );
            for (index, (worth, run)) in runs.iter().enumerate() {
                let (body, phase) = (serde_json::to_vec(run)?, run.phase());
                let size = size_of(body.len() + 4 * (run.namespace.len() + run.job.len()) + 150);
                bytes += size;
                insert.push(if index == 0 { "(" } else { ", (" });
                let (id, due, kind) = (run.last_id(), run.last_due(), kind_of(phase));
                insert.push(format_args!(
                    "{id}, {}, {}, {due}, {}, {kind}, {}, {size}, ",
                    run.id, run.due, phase as u8, *worth as u8
                ));
                insert.bind(&*run.namespace).push(", ").bind(&*run.job).push(", ").bind(body).push(')');
            }
            insert.push(if self.dialect == Dialect::MySql {
                " ON DUPLICATE KEY UPDATE id = id"
            } else {
                " ON CONFLICT DO NOTHING"
            });
            statements.push(insert);
        }
        // PostgreSQL refuses to change a row twice in one statement.
        let latest: std::collections::BTreeMap<_, _> = batch.logs.iter().map(|log| (log.1, log)).collect();
        for logs in latest.into_values().collect::<Vec<_>>().chunks(ROWS_PER_STATEMENT) {
            let mut insert = self.statement("INSERT INTO xxl_logs (id, worth, size, tail) VALUES ");
            for (index, (worth, id, tail)) in logs.iter().enumerate() {
                let size = size_of(tail.len() + 60);
                bytes += size;
                insert.push(if index == 0 { "(" } else { ", (" }).push(format_args!("{id}, {}, {size}, ", *worth as u8));
                insert.bind(tail.as_bytes()).push(')');
            }
            insert.on_conflict("id", "worth = NEW(worth), size = NEW(size), tail = NEW(tail)");
            statements.push(insert);
        }
        self.execute(statements).await.map(|()| bytes)
    }

    /// The rows for a query, among the ids in `range`.
    pub fn select(&self, query: &Query, range: &str, limit: usize) -> Statement {
        let mut select = self.statement(format!("SELECT body FROM xxl_runs WHERE {range}"));
        for (column, value) in [("namespace", &query.namespace), ("job", &query.job)] {
            if let Some(value) = value {
                select.push(format_args!(" AND {column} = ")).bind(&**value);
            }
        }
        let phase = query.phase.as_deref().and_then(Phase::named);
        if let Some(phase) = phase {
            select.push(format_args!(" AND phase = {}", phase as u8));
        }
        if let Some(kind @ 1..) = query.failed.then_some(Phase::Failed).or(phase).map(kind_of) {
            // SQLite uses a partial index only when its condition is spelt out.
            select.push(format_args!(" AND kind > 0 AND kind = {kind}"));
        }
        if let Some(due) = query.due {
            select.push(format_args!(" AND first_due <= {due} AND last_due >= {due}"));
        }
        select.push(format_args!(" ORDER BY id DESC LIMIT {limit}"));
        select
    }

    pub async fn runs(&self, query: &Query) -> anyhow::Result<Vec<Run>> {
        let range = format!("id >= {} AND id < {}", query.from, query.before.unwrap_or(i64::MAX));
        let mut rows = self.fetch(self.select(query, &range, query.limit)).await?;
        if let Some(before) = query.before.filter(|_| !query.failed) {
            let range = format!("id >= {before} AND id < {} AND first_id < {before}", before.saturating_add(ROW_SPAN));
            rows.extend(self.fetch(self.select(query, &range, STRADDLING_ROWS)).await?);
        }
        let mut runs = Vec::new();
        for row in rows {
            let stored: Run = serde_json::from_slice(&row.try_get::<Vec<u8>, _>(0)?).context("a stored run cannot be read")?;
            runs.extend(stored.unfold().into_iter().filter(|run| query.admits(run)));
            if runs.len() > 4 * query.limit + 1000 {
                runs = query.page(runs);
            }
        }
        Ok(query.page(runs))
    }

    pub async fn log(&self, id: i64) -> anyhow::Result<Option<String>> {
        let rows = self.fetch(self.statement(format!("SELECT tail FROM xxl_logs WHERE id = {id}"))).await?;
        rows.first().map(|row| Ok(String::from_utf8_lossy(&row.try_get::<Vec<u8>, _>(0)?).into_owned())).transpose()
    }
}

fn kind_of(phase: Phase) -> u8 {
    u8::from(phase != Phase::Succeeded) + u8::from(phase.is_failure())
}

/// Pages are never full, and one row of just over half a page wastes the rest.
fn size_of(content: usize) -> usize {
    if (1000..8000).contains(&content) { content * 2 } else { content * 13 / 10 }
}
