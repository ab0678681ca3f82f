//! A bad selector is refused with its position and what was expected there.

use super::refusal;

#[test]
fn each_mistake_is_placed_and_explained() {
    let cases = [
        ("a =", 4, "expected a name or a value, found the end"),
        ("a = 1 AND OR b", 11, "expected a name or a value, found `OR`"),
        ("weight == 1", 9, "expected a name or a value, found `=`"),
        ("a b", 3, "expected an operator, found `b`"),
        ("(a = 1", 7, "expected an operator or `)`, found the end"),
        ("a = 1)", 6, "expected an operator, found `)`"),
        ("a BETWEEN 1 OR 2", 13, "expected an operator or AND, found `OR`"),
        ("a IS 1", 6, "expected NULL or NOT, found `1`"),
        ("a IN ()", 7, "expected a string in single quotes, found `)`"),
        ("a IN (1)", 7, "expected a string in single quotes, found `1`"),
        ("a LIKE b", 8, "expected a string in single quotes, found `b`"),
        ("a LIKE 'b' ESCAPE 'cd'", 19, "expected a string of one character"),
        ("'a' IN ('a')", 1, "expected a name before IN"),
        ("a = 'b", 5, "expected `'` to close this string"),
        ("a = 'b''", 5, "expected `'` to close this string"),
        ("a /* b", 3, "expected `*/` to close this comment"),
        ("a = \"b\"", 5, "expected single quotes round a string, found `\"`"),
        ("a != 1", 3, "expected `<>` or NOT, found `!`"),
        ("a && b", 3, "expected AND or OR, found `&`"),
        ("è = \u{1b}", 5, r"expected a name, a value or an operator, found `\u{1b}`"),
        ("hyphenated_props:a-b = 1", 17, "expected a name, a value or an operator, found `:`"),
        ("a + 1", 1, "expected a condition, found a value"),
        ("a AND 'b'", 7, "expected a condition, found a value"),
        ("a = NULL", 5, "expected IS NULL or IS NOT NULL: nothing compares with NULL"),
        ("a < 'b'", 5, "expected a number: strings and booleans compare only with `=` and `<>`"),
        ("regex('a', b)", 1, "expected REGEX, REPLACE, SPLIT, MAKELIST or INLIST, found `regex`"),
        ("REGEX('a')", 1, "expected REGEX(pattern, value)"),
        ("REGEX('(', a)", 7, "expected a regular expression: unclosed group"),
        (
            r"REGEX('(a)\1', a)",
            7,
            "expected a regular expression: backreferences are not supported",
        ),
        ("XPATH '/a'", 1, "XPATH is not supported"),
        ("a OR xquery '/a'", 6, "XQUERY is not supported"),
        ("convert_string_expressions:)", 1, "expected a name or a value, found `)`"),
    ];
    let refusals = cases.map(|(text, ..)| refusal(text));
    let expected =
        cases.map(|(_, at, problem)| format!("invalid selector at column {at}: {problem}"));
    let wrong: Vec<_> = refusals.iter().zip(&expected).filter(|(got, want)| got != want).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_number_that_java_would_refuse_is_refused() {
    for number in
        ["9223372036854775808", "-9223372036854775809", "08", "0x", "1e", "1e999", "1e39f"]
    {
        let problem = format!("expected a well-formed number within range, found `{number}`");
        assert_eq!(
            refusal(&format!("a = {number}")),
            format!("invalid selector at column 5: {problem}")
        );
    }
}

#[test]
fn a_selector_of_several_lines_gets_a_line_too() {
    assert_eq!(
        refusal("a = 1\r\nAND b = 2\n  AND = 3"),
        "invalid selector at line 3, column 7: expected a name or a value, found `=`"
    );
}

#[test]
fn only_the_start_of_a_long_token_is_repeated() {
    let refusal = refusal(&format!("a '{}'", "x".repeat(100_000)));
    assert!(refusal.ends_with("found `'xxxxxxxxxxxxxxxxxxxxxxx...`"), "{refusal:.200}");
}
