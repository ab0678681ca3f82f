//! What can be asked.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// A part of a list. The header `X-Total-Count` gives the length of the whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Listing {
    /// Only names that contain this, in any case.
    pub search: Option<String>,
    /// For destinations: `queue` or `topic`, each with its temporary kind.
    pub kind: Option<String>,
    /// For subscriptions: only those that this topic feeds, plain ones too.
    pub topic: Option<String>,
    /// For destinations and subscriptions: a counter to sort by, highest first; or else by name.
    pub sort: Option<String>,
    pub offset: Option<usize>,
    /// Without it, all.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Named {
    pub target: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSubscription {
    /// A topic's bare name, or `topic://name`.
    pub topic: String,
    pub name: String,
    /// Needed unless it is shared.
    pub client_id: Option<String>,
    pub selector: Option<String>,
    #[serde(default)]
    pub shared: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Browsing {
    /// A queue or a subscription. For schedules: a queue, a topic or a pattern, or all if empty.
    #[serde(default)]
    pub target: String,
    pub selector: Option<String>,
    /// A page's `next`, or a message's `place`.
    pub cursor: Option<String>,
    /// 50 without it, and 10,000 at most.
    pub limit: Option<usize>,
    /// Cuts bodies to about this size.
    pub body_bytes: Option<usize>,
}

/// Picks the messages that were waiting when the first call was made. Those in flight stay.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Picking {
    /// A queue or a subscription. For schedules: a queue, a topic or a pattern, or all if empty.
    pub target: String,
    pub selector: Option<String>,
    /// For a move: the queue that gets them.
    pub to: Option<String>,
    /// The last answer's `next`, or a message's `place`.
    pub cursor: Option<String>,
    /// Answer after about this long with a `next`. Without it, the answer comes at the end.
    pub slice_millis: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Tailing {
    /// A queue, a topic or a subscription.
    pub target: String,
    pub selector: Option<String>,
    pub body_bytes: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Question {
    pub target: String,
    /// A `JMSMessageID`, to ask about that message alone.
    pub message: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    pub xid: String,
    /// Or else it is rolled back.
    pub commit: bool,
}
