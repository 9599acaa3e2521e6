//! Tells a licence by its text, for packages that don't name theirs.

/// Words that only that licence has, in lower case and without punctuation. The GNU licences mention one another, so
/// each goes by its dated title.
const MARKS: [(&str, &str); 17] = [
    ("AGPL-3.0-only", "gnu affero general public license version 3 19 november 2007"),
    ("GPL-3.0-only", "gnu general public license version 3 29 june 2007"),
    ("GPL-2.0-only", "gnu general public license version 2 june 1991"),
    ("LGPL-3.0-only", "gnu lesser general public license version 3 29 june 2007"),
    ("LGPL-2.1-only", "gnu lesser general public license version 2 1 february 1999"),
    ("MPL-2.0", "mozilla public license version 2 0"),
    ("EPL-2.0", "eclipse public license v 2 0"),
    ("Apache-2.0", "apache license version 2 0"),
    ("BUSL-1.1", "business source license 1 1"),
    ("SSPL-1.0", "server side public license"),
    ("Elastic-2.0", "elastic license 2 0"),
    ("LicenseRef-Commons-Clause", "commons clause"),
    ("MIT", "permission is hereby granted free of charge to any person obtaining a copy of this software"),
    ("ISC", "distribute this software for any purpose with or without fee is hereby granted provided that"),
    ("Unlicense", "this is free and unencumbered software released into the public domain"),
    ("CC0-1.0", "cc0 1 0 universal"),
    ("Zlib", "altered source versions must be plainly marked as such"),
];
const BSD: &str = "redistribution and use in source and binary forms";
/// The clause that each adds to the next.
const BSD_KINDS: [(&str, &str); 3] =
    [("BSD-4-Clause", "all advertising materials"), ("BSD-3-Clause", "endorse or promote"), ("BSD-2-Clause", "")];

/// The SPDX identifier of each licence that `text` holds.
pub(super) fn identify(text: &str) -> Vec<&'static str> {
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let text = words.join(" ").to_lowercase();
    let holds = |(_, mark): &&(&str, &str)| text.contains(mark);
    let bsd = BSD_KINDS.iter().find(holds).filter(|_| text.contains(BSD));
    MARKS.iter().filter(holds).chain(bsd).map(|&(id, _)| id).collect()
}

#[cfg(test)]
mod tests {
    use super::identify;

    #[test]
    fn each_licence_in_a_text_is_found() {
        let (mit, apache) = (include_str!("../../../../LICENSE-MIT"), include_str!("../../../../LICENSE-APACHE"));
        assert_eq!(identify(mit), ["MIT"]);
        assert_eq!(identify(&format!("{mit}{apache}")), ["Apache-2.0", "MIT"]);
        let bsd = "Redistribution and use in source and\nbinary forms, with or without modification, are permitted";
        assert_eq!(identify(bsd), ["BSD-2-Clause"]);
        assert_eq!(identify(&format!("{bsd}. No name may be used to endorse\n   or promote")), ["BSD-3-Clause"]);
        assert!(identify("All rights reserved. See the GNU Affero General Public License, Version 3.0.").is_empty());
    }
}
