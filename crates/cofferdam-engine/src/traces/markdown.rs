//! A receipt as Markdown. Whatever an agent may have written goes in a code span, where it can't link or mention.

use cofferdam_core::{Decision, Finding, count, printable};

use super::{Dependency, Exception, Receipt};

pub fn receipt(receipt: &Receipt) -> String {
    let Receipt { base, merge_base, head, files, verdict, .. } = receipt;
    let uncommitted = if receipt.is_committed { "" } else { " **with uncommitted changes**" };
    let heading = format!(
        "## Checked by cofferdam\n\n`{head:.10}`{uncommitted} against {} (`{merge_base:.10}`): {}.\n",
        code(base),
        count(*files, "file")
    );
    let rules: Vec<String> = verdict.satisfied.iter().map(|rule| code(rule)).collect();
    let passed = (!rules.is_empty()).then(|| format!("Rules: {}", rules.join(", ")));
    let observed: Vec<_> =
        verdict.findings.iter().filter(|it| it.decision == Decision::Observe).map(objection).collect();
    let sections = [
        section("Passed on this exact tree", receipt.passed.iter().map(|command| code(command)).chain(passed)),
        section("Objections with no approval", receipt.unapproved.iter().map(objection)),
        if observed.is_empty() { String::new() } else { section("Observed, and not enforced", observed) },
        section("Exceptions", receipt.exceptions.iter().map(exception)),
        section("New dependencies", receipt.dependencies.iter().map(dependency)),
        section("Hosts contacted", receipt.hosts.iter().map(|host| code(host))),
    ];
    heading + &sections.concat()
}

fn section(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let list: String = items.into_iter().map(|item| format!("- {item}\n")).collect();
    format!("\n### {title}\n\n{}", if list.is_empty() { "None.\n" } else { &list })
}

fn dependency(Dependency { name, manifest }: &Dependency) -> String {
    format!("{} in {}", code(name), code(manifest))
}

fn objection(finding: &Finding) -> String {
    let place = finding.path.as_ref().map(|path| format!(" on {}", code(&path.to_string()))).unwrap_or_default();
    format!("{}{place}: {}", code(&finding.rule), code(&finding.message))
}

fn exception(Exception { id, rule, subject, by, at, why, note, is_changed_since }: &Exception) -> String {
    let remarks = [("Reason", why), ("Note", note)].into_iter();
    let remarks: String =
        remarks.filter_map(|(label, text)| Some(format!(" {label}: {}.", code(text.as_ref()?)))).collect();
    let changed = if *is_changed_since { " **The file has changed since.**" } else { "" };
    format!("{} on {}, approved by {} at {at} ({id}).{remarks}{changed}", code(rule), code(subject), code(by))
}

/// A span that no text can leave.
pub fn code(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", printable(text))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_text_gets_out_of_its_span() {
        assert_eq!(super::code("a`` @team\n# b"), "``` a`` @team\\n# b ```");
    }
}
