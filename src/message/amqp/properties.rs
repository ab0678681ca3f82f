//! The section of application properties, as a message's properties.

use bytes::Bytes;

use super::{
    Item, Put,
    codes::{APPLICATION_PROPERTIES, MAP_32},
    values::{Values, put_value},
};
use crate::message::{Text, Value, reader::Malformed};

fn pairs(section: &Bytes) -> impl Iterator<Item = (Item<'_>, Item<'_>)> {
    let entries = Item::read(&mut &section[..]).and_then(|map| map.entries());
    entries.into_iter().flatten().map_while(Result::ok)
}

pub fn check(section: &Bytes) -> Result<(), Malformed> {
    let mut values = Values::of(section);
    for entry in Item::read(&mut &section[..])?.entries()? {
        let (key, value) = entry?;
        key.text()?.ok_or(Malformed::NotA("property's name"))?;
        if !value.is_text() && !value.is_binary() {
            values.value(value, 0)?;
        }
    }
    Ok(())
}

pub fn get(section: &Bytes, name: &str) -> Option<Value> {
    let (_, value) = pairs(section).find(|(key, _)| key.is(name))?;
    Values::of(section).value(value, 0).ok()
}

pub fn any_name_starts_with(section: &Bytes, prefix: &str) -> bool {
    pairs(section).any(|(key, _)| key.data.starts_with(prefix.as_bytes()))
}

pub fn entries(section: &Bytes) -> Vec<(Text, Value)> {
    Item::read(&mut &section[..])
        .and_then(|map| Values::of(section).map(map, 0))
        .unwrap_or_default()
}

pub fn edited(section: &Bytes, remove: &[&str], set: &[(&str, Value)]) -> Bytes {
    let names = || remove.iter().copied().chain(set.iter().map(|(name, _)| *name));
    let kept = pairs(section).filter(|(key, _)| !names().any(|name| key.is(name)));
    let mut out = Vec::new();
    out.described(APPLICATION_PROPERTIES).compound(MAP_32, |out| {
        let kept = kept.inspect(|(key, value)| _ = out.raw(key.raw).raw(value.raw)).count();
        set.iter().for_each(|(name, value)| put_value(out.string(name), value));
        2 * (kept + set.len())
    });
    out.into()
}
