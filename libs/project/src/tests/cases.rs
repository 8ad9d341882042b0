use super::*;

fn read(text: &str) -> (Vec<evals::Case>, Vec<Problem>) {
    let (_root, folder) = folder_of(&[("evals/trips.yaml", text)]);
    evals::load(&folder, &Project::load(&folder).unwrap())
}

#[test]
fn cases_come_alone_in_a_list_or_in_documents_and_text_stays_as_typed() {
    let (cases, errors) = read("input: a\ncontains: [1.10, no]\n---\n- input: [b, c]\n  contains: x\n---\n");
    assert_eq!(errors, []);
    assert_eq!(
        Vec::from_iter(cases.iter().map(|case| (&*case.name, case.input.len()))),
        [("trips 1", 1), ("trips 2", 2)]
    );
    assert_eq!(cases[0].contains, ["1.10", "no"]);
}

#[test]
fn a_check_that_would_pass_in_silence_is_an_error() {
    for (text, words) in [
        ("input: a\ncontain: b", "unknown field `contain`"),
        ("input: a\ncontains:", "contains"),
        ("input: a\ncontains: 1.10", "in quotes"),
        ("input: a\ncontains: ''", "blank"),
        ("input: a\ncontains: b\ncontains: c", "duplicate"),
        ("input: a\nforbidden_calls: mcp__a, mcp__b", "one tool's name"),
        ("input: a\ncalls: {tool: mcp__a, args: {}}", "unknown field `args`"),
        ("input: a\nmax_cost_usd:", "max_cost_usd"),
        ("input: a\nagent: absent", "no agent"),
        ("input: [a", "line"),
    ] {
        let errors = read(text).1;
        assert!(errors.len() == 1 && errors[0].text.contains(words), "{text}: {errors:?}");
    }
}

#[test]
fn an_expected_input_is_a_part_of_the_real_one() {
    let cases = read("input: a\ncalls: {tool: mcp__a, input: {to: 'lis*', n: 2, legs: [{day: 2027-03-01}]}}").0;
    let real = json!({"to": "Lisbon", "n": 2.0, "legs": [{"day": "x"}, {"day": "2027-03-01", "seat": 1}], "more": 1});
    assert!(cases[0].calls[0].matches("mcp__a__find", &real) && !cases[0].calls[0].matches("mcp__ab__find", &real));
    for field in ["to", "n", "legs"] {
        let mut other = real.clone();
        other[field] = json!(3);
        assert!(!cases[0].calls[0].matches("mcp__a__find", &other), "{field}");
    }
}
