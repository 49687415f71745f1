//! Small pieces of HTML. Text from the traced program goes through [`Text`].

use std::fmt::{self, Display, Write};

use crate::render::words::printable;

/// Shows as it is, in an element or a quoted attribute.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        printable(self.0).chars().try_for_each(|character| match character {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            '\'' => out.write_str("&#39;"),
            _ => out.write_char(character),
        })
    }
}

pub fn each<T>(items: impl IntoIterator<Item = T>, markup: impl FnMut(T) -> String) -> String {
    items.into_iter().map(markup).collect()
}

pub fn hint(text: &str) -> String {
    format!("<p class=\"hint\">{}</p>\n", Text(text))
}

/// Ends a list of which at most `shown` were shown.
pub fn more(length: usize, shown: usize) -> String {
    match length.saturating_sub(shown) {
        0 => String::new(),
        left => hint(&format!("... and {left} more (--all shows them)")),
    }
}

pub fn list(lines: &[String], limit: usize) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let items = each(lines.iter().take(limit), |line| format!("<li>{}</li>", Text(line)));
    format!("<ul>{items}</ul>{}", more(lines.len(), limit))
}

pub fn preformatted(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("<pre class=\"card\">{}</pre>\n", each(text.lines(), |line| format!("{}\n", Text(line))))
}

/// `rows` is markup.
pub fn table<'a>(class: &str, heads: impl IntoIterator<Item = &'a str>, rows: &str) -> String {
    let heads = each(heads, |head| format!("<th scope=\"col\">{}</th>", Text(head)));
    format!(
        "<div class=\"card wide\"><table class=\"{class}\"><thead><tr>{heads}</tr></thead><tbody>\n{rows}</tbody></table></div>\n"
    )
}

pub fn cells(texts: &[String]) -> String {
    each(texts, |text| format!("<td>{}</td>", Text(text)))
}

/// A bar of `whole`, with a part for each class.
pub fn bar(whole: u64, parts: &[(&str, u64)]) -> String {
    let part = |(class, amount): &(&str, u64)| {
        format!(
            "<i class=\"{class}\" style=\"width:{:.2}%\"></i>",
            *amount as f64 * 100.0 / whole.max(1) as f64
        )
    };
    format!("<div class=\"bar\" aria-hidden=\"true\">{}</div>", each(parts, part))
}
