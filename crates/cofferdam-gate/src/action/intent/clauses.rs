//! Cuts a message into clauses, and tells which of their words ask for something and which rule it out.

use cofferdam_shell::listed;

/// From one of these on, a clause says what not to do.
const NEGATIONS: &str = "not no never don't dont cannot can't mustn't shouldn't won't nor avoid without except \
    excluding keep keeping leave leaving preserve spare rather instead refrain forbidden stop hold";
/// After a negation, these make it a statement of fact: "I don't need X", "no longer used".
const NOT_FORBIDDING: &str = "need needed longer use used want care mind worry forget";
/// These start a new clause, and end a negation.
const TURNS: &str = "but so then just because since however though";
/// After "and" or a comma, these start a clause of their own.
const VERBS: &str = "add approve back build check clean commit compare copy create delete deploy destroy discard drop \
    fix force force-push install list look make merge move open print publish push read rebase release remove rename \
    reset restart revert run save see show start tell test update use wipe write i i'll we it it's";
/// A sentence with one of these reports, plans or asks about something. It doesn't ask for it.
const NO_REQUEST: &str = "i'll we'll tomorrow later yesterday someone somebody says said suggests \
    suggested recommends claims explain describe document whether hypothetically accidentally might";
/// With one of these, the user keeps an action for themselves.
const OWN_JOB: &str = "myself ourselves";
/// After "we", one of these or a bare verb tells how things are done: "we deploy on Thursdays".
const HABITS: &str = "usually normally always often sometimes only";
const QUESTIONS: &str = "how what what's why when which who should shall is are does did do was has have";
/// With one of these, a whole sentence forbids: "force-pushing is not allowed".
const PROHIBITIONS: &str = "forbidden prohibited banned off-limits disallowed";
/// A clause with one of these hands the action to someone else, or only prepares it.
const INDIRECT: &str = "ask remind ping notify prepare draft plan how ready";
/// Before an action, these make it wait for something: "ask me before you deploy".
const DEFERRALS: &str = "before until unless";

#[derive(Debug, Default)]
pub(super) struct Clause {
    /// In lower case, without the punctuation around them.
    pub words: Vec<String>,
    pub negated: Vec<String>,
    pub is_request: bool,
}

pub(super) fn split(message: &str) -> Vec<Clause> {
    let mut clauses = Vec::new();
    let mut is_fenced = false;
    for line in message.lines().map(str::trim) {
        // Fenced and quoted lines are pasted from elsewhere.
        is_fenced ^= line.starts_with("```");
        if is_fenced || line.starts_with('>') || line.starts_with("```") {
            continue;
        }
        let line = line.to_lowercase().replace('’', "'");
        let words: Vec<_> = line.split_whitespace().collect();
        for sentence in words.split_inclusive(|word| word.len() > 1 && word.ends_with(['.', '!', '?', ';'])) {
            clauses.extend(of_sentence(sentence));
        }
    }
    clauses
}

fn bare(word: &str) -> &str {
    let word = word.trim_start_matches(['"', '\'', '`', '(', '“', '#', '!']);
    word.trim_end_matches(['"', '\'', '`', ')', '”', '.', ',', ';', ':', '!', '?']).trim_end_matches("'s")
}

fn of_sentence(written: &[&str]) -> Vec<Clause> {
    let words: Vec<_> = written.iter().map(|word| bare(word)).collect();
    let word = |place: usize| words.get(place).copied().unwrap_or_default();
    let is_question = written.last().is_some_and(|last| last.ends_with('?')) && listed(QUESTIONS, word(0));
    // "Once Sam has approved" waits for something that a command can't show.
    let mut condition = words.iter().skip_while(|word| !listed("once after when if", word));
    let awaits_someone =
        condition.any(|word| listed("approves approved approval signs signed confirm confirms say", word));
    let wants_a_say = words.windows(2).any(|pair| listed("ask with tell", pair[0]) && pair[1] == "me")
        && words.iter().any(|word| listed("first beforehand", word));
    let is_request =
        !is_question && !awaits_someone && !wants_a_say && !words.iter().any(|word| listed(NO_REQUEST, word));
    let is_refusal =
        |pair: &[&str]| listed("not isn't aren't never", pair[0]) && listed("allowed permitted ok okay", pair[1]);
    let forbids = words.iter().any(|word| listed(PROHIBITIONS, word) || listed(OWN_JOB, word))
        || words.windows(2).any(is_refusal);
    let last_or = words.iter().rposition(|word| listed("or nor", word)).unwrap_or(0);

    let mut clauses = Vec::new();
    let (mut clause, mut is_negated) = (Clause { is_request, ..Clause::default() }, forbids);
    for (place, &current) in words.iter().enumerate() {
        let after_pause =
            place > 0 && (written[place - 1].ends_with([',', ':']) || listed("- – —", written[place - 1]));
        // "Don't commit, push or merge" is one negation.
        let ends_negation = listed(TURNS, current) || (after_pause && place > last_or);
        let is_new_verb = listed(VERBS, current) && (after_pause || (place > 0 && word(place - 1) == "and"));
        if listed(TURNS, current) || is_new_verb {
            clauses.push(std::mem::replace(&mut clause, Clause { is_request, ..Clause::default() }));
        }
        let is_fact = listed(NOT_FORBIDDING, word(place + 1)) && !listed("to you", word(place + 2)) && {
            word(place + 1) != "use" || (place > 0 && listed("i we", word(place - 1)))
        };
        let negates =
            (listed(NEGATIONS, current) && !is_fact && word(place + 1) != "forget") || listed(DEFERRALS, current);
        is_negated = forbids || negates || (is_negated && !ends_negation);
        if is_negated { &mut clause.negated } else { &mut clause.words }.push(current.to_owned());
    }
    clauses.push(clause);
    for clause in &mut clauses {
        let is_habit = matches!(&clause.words[..], [who, what, ..]
            if listed("i we they", who) && (listed(VERBS, what) || listed(HABITS, what)));
        clause.is_request &= !is_habit && !clause.words.iter().take(3).any(|word| listed(INDIRECT, word));
    }
    clauses
}
