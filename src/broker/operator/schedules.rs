//! Lists and cancels scheduled messages.

use std::{ops::Range, sync::Arc, time::Instant};

use super::{
    Browsed, Operator, Pick, Shown,
    scan::{self, PAGE_BYTES, PAGE_TIME},
};
use crate::{
    broker::{connection::parse_selector, hub::Hub, journal::Job, registry::names},
    command::{Refusal, reports::Progress},
    config::Permission,
    message::{Destination, Timestamp},
    selector::Selector,
    store::{Change, Due, Schedule},
};

/// The schedules for some destinations, in the order of their times.
pub(super) struct Timetable {
    /// Names and patterns; none for all.
    members: Vec<Destination>,
    permission: Permission,
    selector: Option<Arc<Selector>>,
    pub left: Range<Due>,
    /// Those that were scheduled later than the first call have other ids.
    ids: Range<u64>,
}

impl Timetable {
    pub fn of(members: Vec<Destination>, permission: Permission) -> Self {
        let left = Due::at(0)..Due { time: Timestamp::MAX, id: u64::MAX };
        Self { members, permission, selector: None, left, ids: 0..u64::MAX }
    }

    async fn start(hub: &Hub, pick: Pick<'_>, permission: Permission) -> Result<Self, Refusal> {
        let members = match pick.target {
            "" => Vec::new(),
            target => names::members(&super::destination(target))?,
        };
        let selector = parse_selector(pick.selector.unwrap_or_default().into()).await?;
        let mut table = Self { selector, ..Self::of(members, permission) };
        if let Some(cursor) = pick.cursor {
            let [from, to, ids] =
                scan::read_numbers(cursor)?.try_into().map_err(|_| scan::bad_cursor())?;
            table.left = Due { time: from.0, id: from.1 }..Due { time: to.0, id: to.1 };
            table.ids = ids.0..ids.1;
        } else {
            table.ids.end = hub.next_id();
        }
        Ok(table)
    }

    /// The matches in the next stretch, which may be none.
    pub async fn next(&mut self, operator: &Operator) -> Result<Vec<(Due, Schedule)>, Refusal> {
        let (mut schedules, next) = operator.hub.store.due(self.left.clone()).await;
        self.left.start = next.unwrap_or(self.left.end);
        schedules.retain(|(due, Schedule { message, .. })| {
            let is_wanted = |name: &Destination| self.members.iter().any(|it| it.covers(name));
            (self.members.is_empty() || message.destination.members().iter().any(is_wanted))
                && self.ids.contains(&due.id)
                && operator.may(self.permission, &message.destination)
        });
        scan::sift(self.selector.clone(), schedules, |it, (_, one)| it.matches(&one.message, 0))
            .await
    }

    fn cursor(&self, Range { start, end }: Range<Due>) -> Option<String> {
        let numbers = [(start.time, start.id), (end.time, end.id), (self.ids.start, self.ids.end)];
        (start < end).then(|| scan::write_numbers(numbers))
    }
}

impl Operator {
    pub async fn schedules(&self, pick: Pick<'_>, limit: usize) -> Result<Browsed, Refusal> {
        let mut table = Timetable::start(&self.hub, pick, Permission::Browse).await?;
        let (began, mut messages, mut bytes) = (Instant::now(), Vec::new(), 0);
        while !table.left.is_empty() && began.elapsed() < PAGE_TIME {
            for (due, Schedule { message, .. }) in table.next(self).await? {
                if messages.len() >= limit || bytes >= PAGE_BYTES {
                    return Ok(Browsed { messages, next: table.cursor(due..table.left.end) });
                }
                bytes += message.size_to_show();
                let place = table.cursor(due..Due { id: due.id + 1, ..due }).unwrap_or_default();
                let (state, due) = ("scheduled", Some(due.time));
                messages.push(Shown { message, place, state, redeliveries: 0, due });
            }
        }
        Ok(Browsed { messages, next: table.cursor(table.left.clone()) })
    }

    /// Counts them, and with `cancel` removes them too.
    pub async fn pick_schedules(&self, pick: Pick<'_>, cancel: bool) -> Result<Progress, Refusal> {
        // For a count too, which must not come out lower than what is then cancelled.
        let permission = Permission::Admin;
        if !pick.target.is_empty() {
            self.identity.check(permission, &super::destination(pick.target))?;
        }
        let mut table = Timetable::start(&self.hub, pick, permission).await?;
        let start = table.cursor(table.left.clone()).filter(|_| !cancel);
        let (goes_on, mut count) = (pick.timer(), 0);
        while !table.left.is_empty() {
            let _none_fires = if cancel { Some(self.hub.alarm.firing.lock().await) } else { None };
            let picked = table.next(self).await?;
            count += picked.len() as u64;
            if cancel && !picked.is_empty() {
                let changes = picked.iter().map(|(due, _)| Change::Schedule(*due, None)).collect();
                self.hub.journal.do_send(Job { changes, ..Job::default() });
                self.hub.synced().await;
            }
            if !goes_on() {
                break;
            }
        }
        Ok(Progress { count, start, next: table.cursor(table.left.clone()), ..Progress::default() })
    }
}
