//! Text as Telegram takes it.

/// Of UTF-16 units. Telegram allows 4096, and a verdict may be added to a message later.
const MAX_UNITS: usize = 4000;

/// Splits text into messages, between paragraphs, lines or words where it can. None is blank.
pub fn split(text: &str) -> Vec<&str> {
    let (mut parts, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        let mut units = 0;
        let overflow = rest.char_indices().find(|(_, letter)| {
            units += letter.len_utf16();
            units > MAX_UNITS
        });
        let end = overflow.map_or(rest.len(), |(most, _)| {
            let gaps = ["\n\n", "\n", " "].into_iter().filter_map(|gap| rest[..most].rfind(gap));
            gaps.into_iter().find(|at| *at > most / 2).unwrap_or(most)
        });
        parts.push(rest[..end].trim_end());
        rest = rest[end..].trim_start();
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_split_by_utf16_units_and_loses_only_spaces() {
        let paragraph = "слово ".repeat(500);
        for text in ["🧳".repeat(5000), format!("{paragraph}\n\n{paragraph}"), "a".repeat(4001), " \n".repeat(9000)] {
            let parts = split(&text);
            assert!(parts.iter().all(|part| (1..=MAX_UNITS).contains(&part.encode_utf16().count())));
            assert_eq!(parts.concat().replace(char::is_whitespace, ""), text.replace(char::is_whitespace, ""));
        }
        assert_eq!(split(&format!("{paragraph}\n\n{paragraph}")), [paragraph.trim(); 2]);
    }
}
