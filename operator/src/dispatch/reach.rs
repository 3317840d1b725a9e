//! Which addresses may be called for an executor.

use std::net::SocketAddr;
use std::sync::Arc;

use ipnet::IpNet;

use crate::core::Core;
use crate::core::index::Pods;

pub struct Reach {
    pub core: Arc<Core>,
    pub http: reqwest::Client,
    /// Beside the pods of the executor's own namespace.
    pub allowed: Vec<IpNet>,
}

impl Reach {
    /// For a caller that is reading the index, and has the namespace's pods from it.
    pub fn permits(&self, pods: Option<&Pods>, socket: SocketAddr) -> bool {
        let is_allowed = self
            .allowed
            .iter()
            .any(|range| range.contains(&socket.ip().to_canonical()));
        is_allowed || pods.is_some_and(|pods| pods.at(socket).is_some())
    }

    pub fn permits_in(&self, namespace: &str, socket: SocketAddr) -> bool {
        self.permits(None, socket)
            || self.permits(self.core.read().index.pods.get(namespace), socket)
    }
}
