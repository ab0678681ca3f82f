//! Which policy a destination follows.

use std::sync::Arc;

use super::Policy;
use crate::message::Destination;

#[derive(Clone, Debug, Default)]
pub struct Policies {
    by_pattern: Vec<(Destination, Arc<Policy>)>,
    default: Arc<Policy>,
}

impl Policies {
    pub fn add(&mut self, pattern: &Destination, policy: Policy) {
        let policy = Arc::new(policy);
        self.by_pattern.extend(pattern.members().into_iter().map(|it| (it, policy.clone())));
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Destination, Arc<Policy>)> {
        self.by_pattern.iter()
    }

    /// The pattern that spells out most segments wins; then one without `>`; then the later one.
    pub fn of(&self, destination: &Destination) -> &Arc<Policy> {
        let precision = |pattern: &Destination| {
            let spelled = pattern.segments().filter(|it| !["*", ">"].contains(it)).count();
            (spelled, pattern.segments().all(|segment| segment != ">"))
        };
        let matching = self.iter().filter(|(pattern, _)| pattern.covers(destination));
        matching.max_by_key(|(pattern, _)| precision(pattern)).map_or(&self.default, |it| &it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_precise_pattern_wins_in_any_order() {
        let mut policies = Policies::default();
        for (pattern, limit) in [("a.b", 1), ("a.*", 2), ("a.>", 3), (">", 4)] {
            let policy = Policy { max_messages: Some(limit), ..Policy::default() };
            policies.add(&Destination::queue(pattern), policy);
        }
        let limit = |name| policies.of(&Destination::queue(name)).max_messages;
        assert_eq!(["a.b", "a.c", "a.c.d", "b"].map(limit), [1, 2, 3, 4].map(Some));
        assert_eq!(policies.of(&Destination::topic("a.b")).max_messages, None);
    }
}
