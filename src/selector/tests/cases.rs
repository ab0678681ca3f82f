//! What each piece of syntax means, as tables of conditions and their truth.

use super::{message, selector, truth};
use crate::{
    message::{Destination, Message, MessageId, ProducerId, Value},
    selector::{CONVERT_PREFIX, Selector},
};

const TRUE: Option<bool> = Some(true);
const FALSE: Option<bool> = Some(false);
const UNKNOWN: Option<bool> = None;

fn parcel() -> Message {
    message([
        ("byte", Value::Byte(5)),
        ("short", Value::Short(5)),
        ("int", Value::Int(5)),
        ("long", Value::Long(5)),
        ("float", Value::Float(5.0)),
        ("double", Value::Double(5.0)),
        ("tenth", Value::Float(0.1)),
        ("nan", Value::Double(f64::NAN)),
        ("yes", true.into()),
        ("no", false.into()),
        ("city", "Bari".into()),
        ("town", "Como".into()),
        ("quoted", "l'Aquila".into()),
        ("empty", "".into()),
        ("digits", "5".into()),
        ("price", "5.5".into()),
        ("word", "True".into()),
        ("code", r"50%_off\".into()),
        ("lines", "a\nb".into()),
        ("città", "è😀".into()),
        ("$_1", 1.into()),
        ("xpath", 1.into()),
        ("pattern", "^B".into()),
        ("broken", "(".into()),
        ("nothing", Value::Null),
        ("blob", vec![5].into()),
        ("tags", Value::List(vec!["red".into(), Value::Null, 7.into()])),
    ])
}

#[track_caller]
fn check_on(prefix: &str, message: &Message, expected: Option<bool>, conditions: &[&str]) {
    let is_wrong = |condition: &&&str| truth(prefix, condition, message) != expected;
    let wrong: Vec<_> = conditions.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "should be {expected:?}: {wrong:#?}");
}

#[track_caller]
fn check(expected: Option<bool>, conditions: &[&str]) {
    check_on("", &parcel(), expected, conditions);
}

#[test]
fn a_blank_text_is_no_selector() {
    for blank in ["", " \t\r\n", CONVERT_PREFIX] {
        assert!(Selector::parse(blank).unwrap().is_none());
    }
}

#[test]
fn literals_are_spelled_as_in_java() {
    check(TRUE, &["0x1F = 31", "0X1f = 31", "017 = 15", "5L = 5", "0l = 0", "+5 = 5", "- 5 = -5"]);
    check(TRUE, &["7. = 7", ".5 = 0.5", "7E3 = 7000", "-5.79e+2 = -579", "25e-1 = 2.5", "2d = 2"]);
    check(TRUE, &["-9223372036854775808 < 9223372036854775807", "0xFFFFFFFFFFFFFFFFL = -1"]);
    check(TRUE, &["quoted = 'l''Aquila'", "empty = ''", "'''' <> ''", "città = 'è😀'", "$_1 = 1"]);
}

#[test]
fn keywords_ignore_case_but_names_and_strings_do_not() {
    check(TRUE, &["int between 1 aNd 9 Or fAlse", "CITY is null", "xpath = 1"]);
    check(FALSE, &["city = 'bari'", "city like 'b%'"]);
}

#[test]
fn comments_are_skipped() {
    check(TRUE, &["int /* ' */ = 5", "int -- OR\n = 5", "5--3 = 8", "'/*' <> '*/'"]);
}

#[test]
fn logic_has_three_values() {
    check(TRUE, &["yes AND yes", "yes OR absent", "absent OR yes", "no OR yes", "NOT no"]);
    check(FALSE, &["no AND absent", "absent AND no", "yes AND no", "no OR no", "NOT yes"]);
    check(UNKNOWN, &["yes AND absent", "no OR absent", "absent OR absent", "NOT absent", "NULL"]);
}

#[test]
fn operators_bind_as_in_sql() {
    check(TRUE, &["yes OR yes AND no", "NOT yes OR yes", "NOT int = 4", "NOT int > 5"]);
    check(TRUE, &["NOT city IN ('Como')", "yes = NOT no", "int BETWEEN 1 AND 9 AND yes"]);
    check(TRUE, &["2 + 3 * 4 = 14", "(2 + 3) * 4 = 20", "9 - 3 - 2 = 4", "9 - (3 - 2) = 8"]);
    check(TRUE, &["8 / 4 / 2 = 1", "-int * 2 = -10", "int -1 = 4", "int-1 = 4"]);
    check(FALSE, &["(yes OR yes) AND no", "NOT no AND no"]);
}

#[test]
fn null_makes_all_but_is_null_unknown() {
    check(UNKNOWN, &["absent = 1", "1 <> absent", "absent = absent", "nothing = 1", "-absent < 1"]);
    check(UNKNOWN, &["absent + 1 = 1", "absent IN ('a')", "absent NOT LIKE '%'"]);
    check(UNKNOWN, &["absent BETWEEN 1 AND 2", "int BETWEEN 1 AND absent"]);
    check(TRUE, &["absent IS NULL", "nothing IS NULL", "empty IS NOT NULL", "blob IS NOT NULL"]);
    check(FALSE, &["int IS NULL", "int BETWEEN 6 AND absent"]);
}

#[test]
fn numbers_of_any_two_types_compare() {
    let operands = ["byte", "short", "int", "long", "float", "double", "5", "5L", "5f", "5.0"];
    for (left, right) in operands.iter().flat_map(|left| operands.map(|right| (left, right))) {
        let with = |operator| format!("{left} {operator} {right}");
        check(TRUE, &[&with("="), &with("<="), &with(">="), &with("+ 1 >"), &with("- 1 <")]);
        check(FALSE, &[&with("<>"), &with("<"), &with(">")]);
    }
}

#[test]
fn arithmetic_is_javas() {
    check(TRUE, &["int / 2 = 2", "-int / 2 = -2", "int / 2.0 = 2.5", "int % 2 = 1", "-5 % 2 = -1"]);
    check(TRUE, &["2147483647 + 1 < 0", "2147483647 + 1L > 0", "9223372036854775807 + 1 < 0"]);
    check(TRUE, &["-2147483648 / -1 = -2147483648", "-9223372036854775808 % -1 = 0"]);
    check(
        TRUE,
        &["byte * 100 = 500", "tenth = 0.1f", "16777217 = 16777216f", "double / 0 > 1e308"],
    );
    check(TRUE, &["nan <> nan", "-0.0 = 0.0", "9007199254740993 > 9007199254740992"]);
    check(FALSE, &["tenth = 0.1", "nan = nan", "nan < 1", "nan NOT BETWEEN 1 AND 2"]);
    check(
        UNKNOWN,
        &["int / 0 = 1", "long % 0 = 1", "digits * 1 = 5", "1 + digits = 6", "-yes = 1"],
    );
}

#[test]
fn unlike_types_compare_false() {
    check(FALSE, &["digits = 5", "digits <> 5", "digits > 1", "int = '5'", "yes = 1", "yes <> 1"]);
    check(FALSE, &["word = TRUE", "int IN ('5')", "int LIKE '5'", "blob = blob", "int", "word"]);
    check(FALSE, &["city < town", "town < city", "no < yes", "city NOT BETWEEN 1 AND 2"]);
    check(TRUE, &["int NOT IN ('5')", "int NOT LIKE '5'", "city <> town", "yes <> no"]);
}

#[test]
fn between_and_in_include_what_they_name() {
    check(TRUE, &["int BETWEEN 5 AND 5", "int NOT BETWEEN 6 AND 9", "int NOT BETWEEN 9 AND 1"]);
    check(TRUE, &["city IN ('Como', 'Bari')", "city NOT IN ('Como')", "quoted IN ('l''Aquila')"]);
    check(FALSE, &["int BETWEEN 9 AND 1", "int NOT BETWEEN 1 AND 5", "city IN ('Bar', 'Bari ')"]);
}

#[test]
fn like_matches_the_whole_string() {
    check(TRUE, &["city LIKE 'B%'", "city LIKE '%i'", "city LIKE '%a_%'", "city LIKE 'B%%ari%'"]);
    check(TRUE, &["empty LIKE ''", "empty LIKE '%'", "lines LIKE 'a_b'", "città LIKE '__'"]);
    check(FALSE, &["city LIKE 'ar'", "city LIKE 'B.*'", "city LIKE 'Bar%ri'", "empty LIKE '_'"]);
    check(TRUE, &["code LIKE '50!%!_%' ESCAPE '!'", r"code LIKE '%\\' ESCAPE '\'"]);
    check(TRUE, &[r"code LIKE '%\'", "city LIKE 'Bari' ESCAPE 'a'"]);
    check(FALSE, &["city LIKE 'B!%' ESCAPE '!'", "city LIKE 'Bar!_' ESCAPE '!'"]);
}

#[test]
fn plus_joins_onto_a_string() {
    check(TRUE, &["city + town = 'BariComo'", "city + 1 + 2 = 'Bari12'", "empty + yes = 'true'"]);
    check(TRUE, &["empty + double = '5.0'", "empty + tenth = '0.1'", "empty + 1e7 = '1.0E7'"]);
    check(TRUE, &["empty + 1.5e-4 = '1.5E-4'", "empty + nan = 'NaN'"]);
    check(TRUE, &["empty + (-double / 0) = '-Infinity'"]);
}

#[test]
fn regex_matches_anywhere_with_javas_classes() {
    check(TRUE, &["REGEX('ar', city)", "REGEX('(?i)^bari$', city)", "REGEX(pattern, city)"]);
    check(
        TRUE,
        &[r"REGEX('^\d$', int)", r"REGEX('\p{Upper}[\w]+', city)", r"REGEX('\Q.\E', price)"],
    );
    check(TRUE, &[r"REGEX('(?i)^[^@\s]+@[^@\s]+\.[a-z]{2,}$', 'Anna@example.IT')"]);
    check(FALSE, &["REGEX('^ar', city)", r"REGEX('\w', 'è')", r"REGEX('\Q.\E', city)"]);
    check(FALSE, &["REGEX('a', absent)", "REGEX(absent, city)"]);
    check(TRUE, &["REGEX('^a*+a$', 'aa')"]);
    check(FALSE, &["REGEX('a$', 'a\n')", "REGEX('a.b', lines)"]);
    check(UNKNOWN, &["REGEX('(?=B)' + empty, city)", "REGEX('(?>B)' + empty, city)"]);
    check(UNKNOWN, &["REGEX(broken, city)"]);
}

#[test]
fn replace_and_split_are_javas() {
    check(TRUE, &["REPLACE(city, '[ai]', 'o') = 'Boro'", "REPLACE(city, '', '-') = '-B-a-r-i-'"]);
    check(TRUE, &["REPLACE(city, '(B)(a)', '$2$10') = 'aB0ri'"]);
    check(TRUE, &[r"REPLACE(city, '(?<first>B)', '${first}\$') = 'B$ari'"]);
    check(UNKNOWN, &["REPLACE(city, 'B', '$1') = ''", "REPLACE(absent, 'B', '') = ''"]);
    check(TRUE, &["INLIST(SPLIT('a,b', ','), 'b')", "INLIST(SPLIT('a,b,c', ',', 2), 'b,c')"]);
    check(TRUE, &["INLIST(SPLIT('a,,', ',', -1), '')", "INLIST(SPLIT(',a', ','), '')"]);
    check(FALSE, &["INLIST(SPLIT('a,,', ','), '')", "INLIST(SPLIT('a,b', ',', 1), 'a')"]);
}

#[test]
fn inlist_searches_made_and_sent_lists() {
    check(TRUE, &["INLIST(MAKELIST(1, absent, long), int)", "INLIST(tags, 'red')"]);
    check(FALSE, &["INLIST(MAKELIST(), 1)", "INLIST(tags, '7')"]);
    check(UNKNOWN, &["INLIST(tags, absent)", "INLIST(city, 'Bari')"]);
}

#[test]
fn the_conversion_prefix_reads_strings_as_what_they_meet() {
    let check = |expected, conditions| check_on(CONVERT_PREFIX, &parcel(), expected, conditions);
    check(TRUE, &["digits = 5", "digits = 5.0", "4 < digits", "digits * 2 = 10", "price > 5"]);
    check(
        TRUE,
        &["int = '05'", "int IN ('4', '5')", "tenth = '0.1'", "word = TRUE", "yes = 'true'"],
    );
    check(FALSE, &["city = 5", "city <> 5", "price = 5", "digits = '05'", "'inf' = double / 0"]);
}

#[test]
fn headers_hide_properties_of_their_names() {
    let producer = ProducerId { connection: "ID:host-1".into(), session: 2, number: 3 };
    let full = Message {
        id: MessageId { producer, sequence: 4, text: None },
        reply_to: Some(Destination::topic("answers")),
        correlation_id: Some("c".into()),
        jms_type: Some("t".into()),
        group: Some("g".into()),
        group_sequence: 2,
        user: Some("u".into()),
        persistent: false,
        priority: 9,
        timestamp: 10,
        arrival: 11,
        expiration: 12,
        ..message([("JMSPriority", 0.into())]).forwarded_to(Destination::queue("dead"))
    };
    let check = |message, conditions| check_on("", message, TRUE, conditions);
    check(&full, &["JMSMessageID = 'ID:host-1:2:3:4'", "JMSCorrelationID = 'c'", "JMSType = 't'"]);
    check(&full, &["JMSDeliveryMode = 'NON_PERSISTENT'", "JMSPriority = 9", "JMSTimestamp = 10"]);
    check(&full, &["JMSDestination = 'queue://orders'", "JMSReplyTo = 'topic://answers'"]);
    check(&full, &["JMSXGroupID = 'g'", "JMSXGroupSeq = 2", "JMSXUserID = 'u'"]);
    check(&full, &["JMSActiveMQBrokerInTime = 11", "JMSExpiration = 12"]);
    let bare = message([("JMSType", "t".into())]);
    check(&bare, &["JMSDeliveryMode = 'PERSISTENT'", "JMSPriority = 4", "JMSXGroupSeq = 0"]);
    check(&bare, &["JMSType IS NULL", "JMSCorrelationID IS NULL", "JMSReplyTo IS NULL"]);
}

#[test]
fn redeliveries_show_in_the_flag_and_the_count() {
    let matches = |text, redeliveries| selector(text).matches(&parcel(), redeliveries);
    assert!(matches("NOT JMSRedelivered AND JMSXDeliveryCount = 1", 0));
    assert!(matches("JMSRedelivered AND JMSXDeliveryCount = 3", 2));
    assert!(matches("JMSXDeliveryCount > 1", u32::MAX));
}
