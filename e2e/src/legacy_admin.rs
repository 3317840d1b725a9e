//! A stand-in for the XXL-JOB admin: its login, lists, start and stop, its registry, and its scan
//! with 5 s of read-ahead.
//!
//! Of schedules it knows only those that are due every two seconds.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::mock::{Mock, Reply, Request, ok};
use crate::{items, now_millis, post, text};

pub const PASSWORD: &str = "123456";
const PERIOD: i64 = 2000;
const READ_AHEAD: i64 = 5000;

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    /// Up to 3.1.
    Old,
    /// From 3.3.
    New,
}

#[derive(Default)]
pub struct Tables {
    pub groups: Vec<Value>,
    pub jobs: Vec<Value>,
    /// By log id: the job, the due second, and the result's code once that has come.
    pub log: BTreeMap<u64, (i64, i64, Option<i64>)>,
    /// Due times that were read ahead. They fire whatever becomes of their jobs.
    ring: Vec<(i64, Value)>,
}

pub struct LegacyAdmin {
    pub url: String,
    pub tables: Arc<Mutex<Tables>>,
    pub mock: Mock,
}

fn next_after(time: i64) -> i64 {
    (time / PERIOD + 1) * PERIOD
}

impl LegacyAdmin {
    pub fn start(
        release: Release,
        token: &'static str,
        groups: Vec<Value>,
        jobs: Vec<Value>,
    ) -> Self {
        let tables = Arc::new(Mutex::new(Tables {
            groups,
            jobs,
            ..Tables::default()
        }));
        let served = tables.clone();
        let mock = Mock::start(move |request| served.lock().serve(release, token, request));
        Self {
            url: format!("{}/xxl-job-admin", mock.url),
            tables,
            mock,
        }
    }

    /// Schedules its started jobs until it is dropped.
    pub fn schedule(&self, token: &'static str) {
        let tables = Arc::downgrade(&self.tables);
        std::thread::spawn(move || {
            while let Some(runs) = tables.upgrade().map(|tables| tables.lock().scan()) {
                runs.iter().for_each(|(address, run)| {
                    drop(post(
                        &format!("{}/run", address.trim_end_matches('/')),
                        token,
                        run,
                    ))
                });
                std::thread::sleep(Duration::from_millis(1000 - now_millis() as u64 % 1000));
            }
        });
    }
}

impl Tables {
    fn scan(&mut self) -> Vec<(String, Value)> {
        let now = now_millis();
        for job in self.jobs.iter_mut().filter(|job| job["triggerStatus"] == 1) {
            if let Some(due) = job["triggerNextTime"]
                .as_i64()
                .filter(|due| *due <= now + READ_AHEAD)
            {
                self.ring.push((due, job.clone()));
                (job["triggerLastTime"], job["triggerNextTime"]) =
                    (due.into(), next_after(due).into());
            }
        }
        let mut runs = Vec::new();
        for (due, job) in self.ring.extract_if(.., |(due, _)| *due <= now) {
            let id = self.log.len() as u64 + 1;
            self.log
                .insert(id, (job["id"].as_i64().unwrap(), due / 1000, None));
            let group = self
                .groups
                .iter()
                .find(|group| group["id"] == job["jobGroup"])
                .unwrap();
            let run = json!({
                "jobId": job["id"], "logId": id, "logDateTime": now, "glueType": "BEAN", "executorHandler": job["executorHandler"],
                "executorParams": job["executorParam"], "executorBlockStrategy": "SERIAL_EXECUTION",
            });
            runs.push((text(&group["addressList"]).to_owned(), run));
        }
        runs
    }

    fn serve(&mut self, release: Release, token: &str, request: &Request) -> Reply {
        let form: HashMap<_, _> = url::form_urlencoded::parse(request.body.as_bytes())
            .into_owned()
            .collect();
        let field = |name: &str| form.get(name).map_or("", String::as_str);
        let refuse = |message: &str| Reply::Json(json!({"code": 500, "msg": message}));
        let (login, cookie, id, offset, size) = match release {
            Release::Old => (
                "/login",
                "XXL_JOB_LOGIN_IDENTITY=abc",
                "id",
                "start",
                "length",
            ),
            Release::New => (
                "/auth/doLogin",
                "xxl_job_login_token=abc",
                "ids[]",
                "offset",
                "pagesize",
            ),
        };
        let list = |rows: Vec<&Value>| {
            let page = rows
                .iter()
                .rev()
                .skip(field(offset).parse().unwrap_or(0))
                .take(field(size).parse().unwrap_or(10));
            let (page, total) = (page.collect::<Vec<_>>(), rows.len());
            let date = jiff::Timestamp::now()
                .strftime("date: %a, %d %b %Y %T GMT")
                .to_string();
            match release {
                Release::Old => Reply::Headed(
                    200,
                    date,
                    json!({"recordsTotal": total, "recordsFiltered": total, "data": page}),
                ),
                Release::New => Reply::Headed(
                    200,
                    date,
                    json!({"code": 200, "data": {"data": page, "total": total}}),
                ),
            }
        };
        let has = |name: &str, value: &str| {
            request
                .headers
                .get(name)
                .is_some_and(|given| given == value)
        };
        match request
            .path
            .strip_prefix("/xxl-job-admin")
            .unwrap_or_default()
        {
            "" => Reply::Status(404, "<html>".to_owned()),
            path if path.starts_with("/api/") && !has("xxl-job-access-token", token) => {
                refuse("The access token is wrong.")
            }
            path if path.starts_with("/api/") => self.take(path, &request.json()),
            path if path == login && field("password") != PASSWORD => refuse("账号或密码错误"),
            path if path == login => Reply::Headed(
                200,
                format!("set-cookie: {cookie}; Path=/; HttpOnly"),
                json!({"code": 200}),
            ),
            _ if !has("cookie", cookie) && release == Release::Old => {
                Reply::Headed(302, "location: /toLogin".into(), Value::Null)
            }
            _ if !has("cookie", cookie) => refuse("not login for path"),
            "/jobgroup/pageList" => list(self.groups.iter().collect()),
            "/jobinfo/pageList"
                if ![
                    "jobGroup",
                    "triggerStatus",
                    "jobDesc",
                    "executorHandler",
                    "author",
                ]
                .iter()
                .all(|name| form.contains_key(*name)) =>
            {
                refuse("a required parameter is not present")
            }
            "/jobinfo/pageList" => {
                let is_in_group = |job: &&Value| {
                    ["0".to_owned(), job["jobGroup"].to_string()]
                        .iter()
                        .any(|id| id == field("jobGroup"))
                };
                list(
                    self.jobs
                        .iter()
                        .filter(is_in_group)
                        .filter(|job| {
                            text(&job["executorHandler"]).contains(field("executorHandler"))
                        })
                        .collect(),
                )
            }
            "/joblog/pageList" => {
                let open = self
                    .log
                    .values()
                    .filter(|(job, _, code)| field("jobId").parse() == Ok(*job) && code.is_none());
                list(open.map(|_| &Value::Null).collect())
            }
            path @ ("/jobinfo/start" | "/jobinfo/stop") => {
                let job = self
                    .jobs
                    .iter_mut()
                    .find(|job| job["id"].as_i64() == field(id).parse().ok())
                    .unwrap();
                let (status, next) = if path.ends_with("start") {
                    (1, next_after(now_millis() + READ_AHEAD))
                } else {
                    (0, 0)
                };
                (
                    job["triggerStatus"],
                    job["triggerLastTime"],
                    job["triggerNextTime"],
                ) = (status.into(), 0.into(), next.into());
                ok()
            }
            _ => Reply::Status(404, "<html>".to_owned()),
        }
    }

    fn take(&mut self, path: &str, body: &Value) -> Reply {
        for group in self
            .groups
            .iter_mut()
            .filter(|group| group["appname"] == body["registryKey"])
        {
            group["addressList"] = if path == "/api/registry" {
                body["registryValue"].clone()
            } else {
                Value::Null
            };
        }
        for result in items(body) {
            self.log
                .entry(result["logId"].as_u64().unwrap())
                .and_modify(|row| row.2 = result["handleCode"].as_i64());
        }
        ok()
    }
}
