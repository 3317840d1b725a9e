//! Works out each executor's endpoints from its addresses, its pods and its registrations.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use xxl_crds::EndpointStatus;
use xxl_scheduler::{Endpoint, Name, Target};

use crate::dispatch::{Condition, Health};
use crate::index::{ExecutorRecord, Pod, PodFacts, Pods};
use crate::operator::{Operator, State};
use crate::status::{Need, Subject};
use crate::watch::Mirror;

/// Lets a burst of pod changes be handled together.
const PAUSE: Duration = Duration::from_millis(10);
/// An executor that has no endpoints yet waits this long for all to answer, so that the first is not given everything.
const FIRST_BEAT_PATIENCE: Duration = Duration::from_millis(300);

/// An address, and the pod through which it was found.
type Candidate = (Name, Option<Arc<PodFacts>>);

impl Operator {
    pub fn rediscover(&self, executor: &Name) {
        self.state.lock().index.undiscovered.insert(executor.clone());
        self.rediscover.notify_one();
    }

    /// Whether an executor of the namespace may be called there.
    pub fn permits(&self, pods: Option<&Pods>, socket: SocketAddr) -> bool {
        let is_allowed = self.args.allow_cidr.iter().any(|range| range.contains(&socket.ip().to_canonical()));
        is_allowed || pods.is_some_and(|pods| pods.at(socket).is_some())
    }
}

pub async fn run(operator: Arc<Operator>) {
    let mut pod_watches = HashMap::<Name, (Arc<Mirror>, JoinSet<()>)>::new();
    loop {
        operator.rediscover.notified().await;
        let pending = operator.change(|state, now| {
            let namespaces: HashSet<_> = state.index.executors.values().map(|executor| executor.meta.namespace.clone()).collect();
            pod_watches.retain(|namespace, _| namespaces.contains(namespace));
            if state.index.pods.extract_if(|namespace, _| !namespaces.contains(namespace)).count() > 0 {
                state.observe_containers(now);
            }
            for namespace in namespaces {
                state.index.pods.entry(namespace.clone()).or_default();
                pod_watches.entry(namespace.clone()).or_insert_with(|| {
                    let (mirror, mut task) = (Arc::new(Mirror::default()), JoinSet::new());
                    task.spawn(mirror.clone().follow::<Pod>(operator.clone(), Some(namespace.to_string())));
                    (mirror, task)
                });
            }
            std::mem::take(&mut state.index.undiscovered)
        });
        for executor in pending {
            let watch = executor.split('/').next().and_then(|namespace| pod_watches.get(namespace));
            // The end of the first list brings us back here.
            if watch.is_none_or(|(mirror, _)| mirror.has_listed())
                && !operator.change(|state, _| discover(&operator, state, &executor))
            {
                operator.rediscover(&executor);
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Fixed addresses in their given order, then the rest as XXL-JOB sorts them.
fn candidates(state: &State, id: &Name, executor: &ExecutorRecord, unready: &mut Vec<EndpointStatus>) -> Vec<Candidate> {
    let Ok(spec) = &executor.spec else { return Vec::new() };
    let mut found: Vec<Candidate> = Vec::new();
    if let Some((selector, pods)) = executor.selector().zip(state.index.pods.get(&executor.meta.namespace)) {
        for pod in pods.all().filter(|pod| selector.matches(&pod.labels)) {
            match (pod.ips.first(), pod.port(&spec.port)) {
                (Some(ip), Some(port)) => {
                    found.push((format!("http://{}/", SocketAddr::new(*ip, port)).into(), Some(pod.clone())))
                }
                (Some(ip), None) => unready.push(EndpointStatus {
                    address: ip.to_string(),
                    pod: Some(pod.name.to_string()),
                    message: Some("the pod has no container port with the name in spec.port".to_owned()),
                    ..EndpointStatus::default()
                }),
                (None, _) => {}
            }
        }
    }
    let selected: HashSet<_> = found.iter().map(|(address, _)| address.trim_end_matches('/').to_owned()).collect();
    let registered = state.replica.engine.registered(id).filter(|_| spec.registry.is_some());
    found.extend(
        registered.filter(|address| !selected.contains(address.trim_end_matches('/'))).map(|address| (address.clone(), None)),
    );
    found.sort_by_key(|(address, pod)| (address.clone(), pod.as_ref().map(|pod| pod.hindrance)));
    spec.addresses.iter().map(|address| (address.url.trim().into(), None)).chain(found).collect()
}

/// False if it must be tried again shortly.
fn discover(operator: &Arc<Operator>, state: &mut State, id: &Name) -> bool {
    let Some(executor) = state.index.executors.get(id) else {
        operator.links.keep(operator, id, None, Vec::new());
        return true;
    };
    let pods = state.index.pods.get(&executor.meta.namespace);
    let mut listed = Vec::new();
    let candidates = candidates(state, id, executor, &mut listed);
    let addresses = candidates.iter().map(|(address, _)| address.clone()).collect();
    let links = operator.links.keep(operator, id, executor.credentials.clone().ok(), addresses);
    let (mut usable, mut sockets, mut instances, mut is_complete) = (Vec::new(), HashSet::new(), HashSet::new(), true);
    for ((address, selected), link) in candidates.into_iter().zip(links) {
        let Health { socket, condition, sidecar, .. } = link.health();
        let pod = selected.or_else(|| pods?.at(socket?).cloned());
        link.notice_pod(pod.as_ref());
        let is_new = socket.is_none_or(|socket| sockets.insert((socket, link.path().to_owned())));
        if !is_new || sidecar.as_ref().is_some_and(|sidecar| !instances.insert(sidecar.instance)) {
            continue;
        }
        is_complete &= condition != Condition::Unchecked || link.age() > FIRST_BEAT_PATIENCE;
        let (is_up, remark) = match condition {
            _ if executor.credentials.is_err() => (false, Some("the executor has no token".to_owned())),
            Condition::Up(_) if !socket.is_some_and(|socket| operator.permits(pods, socket)) => {
                (false, Some("its pod is gone".to_owned()))
            }
            Condition::Up(remark) => (true, remark),
            Condition::Down(problem) => (false, Some(problem)),
            Condition::Unchecked => (false, Some("it has not answered yet".to_owned())),
        };
        let hindrance = pod.as_ref().and_then(|pod| pod.hindrance);
        listed.push(EndpointStatus {
            address: address.to_string(),
            ready: is_up && hindrance.is_none(),
            pod: pod.as_ref().map(|pod| pod.name.to_string()),
            sidecar: sidecar.as_ref().map(|sidecar| sidecar.version.chars().take(32).collect()),
            message: hindrance.map(str::to_owned).or(remark),
        });
        if let Some(socket) = socket.filter(|_| is_up && hindrance.is_none()) {
            let reference = pod.as_ref().map(|pod| pod.reference(socket.port(), sidecar.is_some()));
            let instance = sidecar.as_ref().map(|sidecar| sidecar.instance);
            let target = Target { executor: id.clone(), address, instance, fronted: false, pod: reference };
            let in_application =
                |fronted| Arc::new(Target { fronted, pod: pod.as_ref().map(|pod| pod.upstream_reference()), ..target.clone() });
            let with_http = sidecar.as_ref().filter(|sidecar| !sidecar.http.is_empty());
            usable.push(Endpoint {
                upstream: sidecar.as_ref().filter(|sidecar| sidecar.upstream).map(|_| in_application(true)),
                http: with_http.map(|sidecar| (Arc::new(sidecar.http.clone()), in_application(false))),
                handlers: sidecar.map(|sidecar| Arc::new(sidecar.handlers.clone())).unwrap_or_default(),
                labels: pod.map(|pod| pod.labels.clone()),
                target: Arc::new(target),
            });
        }
    }
    if !is_complete && executor.usable.is_empty() {
        return false;
    }
    publish(state, id, usable, listed);
    true
}

fn publish(state: &mut State, id: &Name, mut usable: Vec<Endpoint>, listed: Vec<EndpointStatus>) {
    let Some(executor) = state.index.executors.get_mut(id) else { return };
    // Open runs and the ledger share a target by pointer, so an unchanged endpoint keeps its own.
    let before: HashMap<_, _> = executor.usable.iter().map(|endpoint| (&endpoint.target.address, endpoint)).collect();
    for endpoint in &mut usable {
        if let Some(same) = before.get(&endpoint.target.address).filter(|before| **before == endpoint) {
            *endpoint = Endpoint::clone(same);
        }
    }
    let handlers: BTreeSet<_> = usable.iter().flat_map(|endpoint| endpoint.handlers.iter().cloned()).collect();
    let knows_all = |endpoint: &Endpoint| endpoint.target.instance.is_some() && endpoint.upstream.is_none();
    let handlers = (handlers, !usable.is_empty() && usable.iter().all(knows_all));
    state.replica.engine.set_executor(id, executor.spec.as_ref().is_ok_and(|spec| spec.suspend), usable.clone());
    (executor.usable, executor.endpoints) = (usable, Some(listed));
    state.statuses.push(Subject::Executor(id.clone()), Need::Prompt);
    if std::mem::replace(&mut executor.handlers, handlers) != executor.handlers {
        state.index.jobs_of(id).for_each(|key| state.statuses.push(Subject::Job(key), Need::Spec));
    }
}
