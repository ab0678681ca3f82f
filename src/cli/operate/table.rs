//! Columns for people.

use unicode_width::UnicodeWidthStr;

use super::{failure::Result, terminal::Out, text::escaped};

/// One long name must not widen every row.
const WIDEST: usize = 64;

/// Columns of numbers are set to the right.
pub fn print(out: &mut Out, heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result {
    let safe = |row: Vec<String>| row.iter().map(|cell| escaped(cell).into_owned()).collect();
    let mut lines: Vec<Vec<String>> = vec![heads.iter().map(|&head| head.into()).collect()];
    lines.extend(rows.into_iter().map(safe));
    let column = |index: usize| {
        let mut cells = lines.iter().map(|line| &line[index]);
        let width = cells.clone().map(|cell| cell.width()).filter(|&it| it <= WIDEST).max();
        cells.next();
        (width.unwrap_or(0), lines.len() > 1 && cells.all(|cell| cell.parse::<u64>().is_ok()))
    };
    let columns: Vec<_> = (0..heads.len()).map(column).collect();
    for cells in &lines {
        let mut line = String::new();
        for (cell, &(width, is_numeric)) in cells.iter().zip(&columns) {
            let gap = " ".repeat(width.saturating_sub(cell.width()));
            line.extend(if is_numeric { [&gap, cell, "  "] } else { [cell, &gap, "  "] });
        }
        out.line(line.trim_end_matches(' '))?;
    }
    Ok(())
}

/// A name and its value on each line. Those without a value are left out.
pub fn facts(out: &mut Out, facts: &[(&str, Option<String>)]) -> Result {
    let known = || facts.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let width = known().map(|(name, _)| name.len()).max().unwrap_or(0);
    known().try_for_each(|(name, value)| out.line(format!("{name:width$}  {value}")))
}
