//! Reads the ledger with the credential of the request in hand, so that billing decides what it may see.

use async_stream::try_stream;
use caravan_chassis::grpc::{Peers, USER_HEADER};
use caravan_proto::billing::{LedgerEntry, ListLedgerRequest};
use futures::Stream;
use tonic::metadata::MetadataMap;
use tonic::{Request, Status};

const PAGE_SIZE: u32 = 200;

pub struct Ledger {
    peers: Peers,
    credential: MetadataMap,
}

impl Ledger {
    pub fn of<T>(request: &Request<T>, peers: &Peers) -> Self {
        let mut credential = MetadataMap::new();
        for name in ["authorization", USER_HEADER] {
            if let Some(value) = request.metadata().get(name) {
                credential.insert(name, value.clone());
            }
        }
        Self { peers: peers.clone(), credential }
    }

    /// Newest first.
    pub fn entries(self, filter: ListLedgerRequest) -> impl Stream<Item = Result<LedgerEntry, Status>> {
        let mut filter = ListLedgerRequest { page_size: PAGE_SIZE, ..filter };
        try_stream! {
            loop {
                let request = Request::from_parts(self.credential.clone(), Default::default(), filter.clone());
                let page = self.peers.billing().list_ledger(request).await?.into_inner();
                for entry in page.items {
                    yield entry;
                }
                filter.page_token = page.next_page_token;
                if filter.page_token.is_empty() {
                    break;
                }
            }
        }
    }
}
