//! Lists in pages of bounded size, whatever the objects hold.

use std::time::Duration;

use futures::AsyncReadExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::meta::version_number;
use super::within;

const FIRST_PAGE: u32 = 500;
/// The API server's cost for a page grows with the whole list, so pages are as long as they can be.
const LONGEST_PAGE: u32 = 4000;
const USUAL_BYTES: usize = 3 << 20;
/// A larger reply is broken off and asked for in smaller pages.
const LARGEST_BYTES: usize = 8 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
pub struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    pub items: Vec<&'a RawValue>,
}

pub struct Listing {
    client: kube::Client,
    requests: kube::core::Request,
    params: ListParams,
    body: Vec<u8>,
    /// Of the whole list, once its last page has been read.
    pub version: Option<u64>,
}

impl Listing {
    pub fn new(client: kube::Client, path: String, label: Option<&str>) -> Self {
        let params = ListParams {
            label_selector: label.map(str::to_owned),
            ..ListParams::default()
        };
        Self {
            client,
            requests: kube::core::Request::new(path),
            params: params.limit(FIRST_PAGE),
            body: Vec::new(),
            version: None,
        }
    }

    pub async fn next_page(&mut self) -> kube::Result<Page<'_>> {
        within(PAGE_TIMEOUT, self.fetch()).await?;
        while let Some(limit @ 2..) = self.params.limit
            && self.body.len() >= LARGEST_BYTES
        {
            self.params.limit = Some(limit.div_ceil(16));
            within(PAGE_TIMEOUT, self.fetch()).await?;
        }
        let page: Page = serde_json::from_slice(&self.body).map_err(kube::Error::SerdeError)?;
        let fitting = USUAL_BYTES * page.items.len() / self.body.len();
        self.params.limit = Some((fitting as u32).clamp(1, LONGEST_PAGE));
        self.params.continue_token = page
            .metadata
            .continue_
            .clone()
            .filter(|token| !token.is_empty());
        if self.params.continue_token.is_none() {
            self.version = Some(version_number(page.metadata.resource_version.as_deref()));
        }
        Ok(page)
    }

    async fn fetch(&mut self) -> kube::Result<()> {
        let request = self.requests.list(&self.params);
        let reply = self
            .client
            .request_stream(request.map_err(kube::Error::BuildRequest)?)
            .await?;
        self.body.clear();
        // `read_to_end` would zero all the spare capacity again after each wait.
        let read = futures::io::copy_buf(reply.take(LARGEST_BYTES as u64), &mut self.body).await;
        read.map(drop).map_err(kube::Error::ReadEvents)
    }
}
