//! At the end, each copy of each letter must have gone one way: consumed, or dead-lettered.

use super::{
    Findings, Index, Rule,
    deliveries::{Trail, Trails},
    ledger::{Ledger, Posting},
};
use crate::{
    config::Redelivery,
    testkit::{
        history::{Item, Outcome},
        workload::Settlement,
    },
};

pub fn check(ledger: &Ledger, trails: &Trails, findings: &mut Findings) {
    for posting in ledger.letters.values() {
        let id = posting.letter.id;
        let (mut unconsumed, mut buriable, mut ack) = (Vec::new(), 0, None);
        for &inbox in posting.letter.route.inboxes {
            let item = Item { letter: id, inbox };
            let trail = &trails[&item];
            check_acks(ledger, item, trail, findings);
            let acked = |fate| settled(ledger, trail, Settlement::Ack, fate);
            if let Some(index) = acked(Outcome::Done) {
                ack = Some(index);
                continue;
            }
            buriable += usize::from(may_be_buried(trail));
            unconsumed.extend(acked(Outcome::Unknown).is_none().then_some((item, trail)));
        }

        if let Some(&extra) = posting.burials.get(buriable) {
            let proof = [Some(posting.sent), ack, Some(extra)];
            let (rule, how) = match ack {
                Some(_) => (Rule::LostAck, "consumed and also dead-lettered"),
                None => (Rule::CountOvershot, "dead-lettered with attempts left"),
            };
            findings.add(rule, format!("message {id} was {how}"), &proof);
        }
        // A dead letter does not say which subscription it is from.
        unconsumed.sort_by_key(|(_, trail)| !may_be_buried(trail));
        if ledger.deeds[&posting.work].fate == Outcome::Done && !ledger.may_vanish(posting) {
            for &(item, trail) in unconsumed.iter().skip(posting.burials.len()) {
                report_loss(ledger, posting, item, trail, findings);
            }
        }
    }
}

fn settled(ledger: &Ledger, trail: &Trail, how: Settlement, fate: Outcome) -> Option<Index> {
    let mut settlements = trail.settlements.iter();
    settlements.find(|it| it.2 == how && ledger.deeds[&it.1].fate == fate).map(|it| it.0)
}

fn may_be_buried(trail: &Trail) -> bool {
    trail.settlements.iter().any(|settlement| settlement.2 == Settlement::Reject)
        || trail.deliveries + trail.mishaps >= Redelivery::default().attempts
}

/// Nothing follows an ack or a rejection that took effect.
fn check_acks(ledger: &Ledger, item: Item, trail: &Trail, findings: &mut Findings) {
    let settlements = trail.settlements.iter().filter(|it| it.2 != Settlement::Fail);
    let mut done = settlements.filter(|it| ledger.deeds[&it.1].fate == Outcome::Done);
    let Some(&(index, work, _)) = done.next() else { return };
    let Some(again) = ledger.delivery_after(item, index).or(done.next().map(|it| it.0)) else {
        return;
    };
    let deed = &ledger.deeds[&work];
    let kill = ledger.kill_between(index, again);
    let proof = [Some(index), deed.ended, deed.witness, kill, Some(again)];
    if deed.told == Outcome::Done {
        findings.add(Rule::LostAck, format!("{item} came back after it was settled"), &proof);
    } else {
        let claim = format!("work {work} sent its messages, but did not consume {item}");
        findings.add(Rule::TornTransaction, claim, &proof);
    }
}

fn report_loss(ledger: &Ledger, sent: &Posting, item: Item, trail: &Trail, found: &mut Findings) {
    let sending = &ledger.deeds[&sent.work];
    let last = trail.settlements.last().map(|&(at, work, _)| (at, work, &ledger.deeds[&work]));
    if let Some((index, work, deed)) = last.filter(|it| it.2.told == Outcome::Unknown)
        && deed.missing.is_some()
    {
        let claim = format!("work {work} consumed {item}, but did not send its messages");
        found.add(Rule::TornTransaction, claim, &[Some(index), deed.missing, deed.ended]);
    } else if trail.deliveries == 0 && sending.has_parts() && sending.witness.is_some() {
        let claim = format!("work {} took effect without {item}", sent.work);
        found.add(Rule::TornTransaction, claim, &[Some(sent.sent), sending.ended, sending.witness]);
    } else {
        let (settled, ended) = last.map_or((None, None), |it| (Some(it.0), it.2.ended));
        let kill = ledger.kill_after(settled.unwrap_or(sent.sent));
        let delivered = trail.last.map(|last| last.0);
        let proof = [Some(sent.sent), sending.ended, sent.seen, delivered, settled, ended, kill];
        found.add(Rule::Lost, format!("{item} was neither consumed nor dead-lettered"), &proof);
    }
}
