//! The same tickets, as different programs save them.

use serde_json::{Value, json};

use super::{ADA, Export, ids, messages};
use crate::build;
use crate::kit::Settings;
use crate::tests::assert_has;
use crate::tickets::dates::{Order, in_iso};

const CLEAN: &str = "id,subject,status,email,created,description\n\
    1042,Café,open,ada@example.com,2027-01-03 14:05:00,\"Dented, \"\"badly\"\"\nsee photo\"\n\
    1043,Invoice,open,jo@example.com,2027-01-25 09:00:00,Thanks\n";

async fn first_ticket(name: &str, content: &[u8], settings: &[(&str, &str)]) -> Value {
    let export = Export::of(name, content);
    let ada = export.staff(settings).await.acting_for(ADA).with_role("user");
    assert_eq!(ada.output("search_tickets", json!({"query": "CAFÉ"})).await["total"], 1);
    ada.output("get_ticket", json!({"ticket_id": "1042"})).await
}

fn expected() -> Value {
    json!({
        "ticket_id": "1042", "subject": "Café", "status": "open", "email": ADA, "created": "2027-01-03T14:05:00",
        "description": "Dented, \"badly\"\nsee photo", "messages": [],
    })
}

fn separated(by: &str) -> String {
    CLEAN.replace(',', by).replace(&format!("Dented{by}"), "Dented,")
}

fn dated(first: &str, second: &str) -> String {
    CLEAN.replace("2027-01-03 14:05:00", first).replace("2027-01-25 09:00:00", second)
}

#[tokio::test]
async fn a_table_reads_the_same_however_it_was_saved() {
    let header = CLEAN.lines().next().unwrap();
    for text in [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("sep=;\n{};;;;;\n\n", separated(";")),
        separated("\t"),
        separated(", "),
        format!("\"Tickets, January\n\nExported by,Sam\n{CLEAN}{CLEAN}"),
        CLEAN.replace(header, "Ticket ID ,SUBJECT,Status,Requester e-mail,Created time,Description"),
        CLEAN.replace(header, "№,Тема,Статус,Почта,Дата создания,Описание"),
        CLEAN.replace("1042", "1042.0").replace("Café", "Cafe\u{301}").replace("open", " Open "),
        CLEAN.replace("1042", "\"1,042\"").replace(ADA, "<Ada@Example.com>"),
        dated("03/01/2027 14:05", "25/01/2027 09:00"),
        dated("1/3/27 2:05 PM", "1/25/27 9:00 AM"),
        dated("03.01.2027 14:05", ""),
    ] {
        assert_eq!(first_ticket("tickets.CSV", text.as_bytes(), &[]).await, expected(), "{text}");
    }
    let wide = Vec::from_iter(format!("\u{feff}{}", separated("\t")).encode_utf16().flat_map(u16::to_le_bytes));
    let narrow = Vec::from_iter(CLEAN.chars().map(|letter| letter as u8));
    for (bytes, settings) in [
        (wide, ("TICKETS_ENCODING", "")),
        (narrow, ("TICKETS_ENCODING", "windows-1252")),
        (dated("03/01/2027 14:05", "").into(), ("TICKETS_DATE_ORDER", "dmy")),
        (CLEAN.replace("id,subject", "Nr.,Betreff").into(), ("TICKETS_COLUMNS", "id=Nr., subject=Betreff")),
    ] {
        assert_eq!(first_ticket("tickets.txt", &bytes, &[settings]).await, expected(), "{settings:?}");
    }
}

#[tokio::test]
async fn json_reads_the_same_as_a_list_as_pages_and_as_lines() {
    let ticket = json!({
        "id": 1042, "subject": "Café", "status": 2, "fr_due_by": null, "requester": {"id": 7, "email": ADA},
        "created_at": "2027-01-03T14:05:00", "description": "<p>Dented</p>", "description_text": expected()["description"],
        "conversations": [{"body_text": "Psst", "private": true}], "organization": {"id": 9, "name": "Acme"},
        "items": [{"id": 5, "title": "Kettle"}],
    });
    let other = json!({"id": 1043, "subject": "Invoice"});
    for text in [
        format!("{:#}", json!([ticket, other])),
        format!("\u{feff}{}{}", json!({"tickets": [other], "next_page": "2"}), json!({"tickets": [ticket]})),
        format!("{ticket}\r\n\r\n{other}\r\n"),
    ] {
        assert_eq!(first_ticket("export", text.as_bytes(), &[]).await, expected(), "{text}");
    }
}

#[tokio::test]
async fn what_zendesk_keeps_from_a_requester_is_kept_from_them_here() {
    let ticket = |id, is_public, date| {
        json!({
            "id": id, "requester_id": 7, "subject": "Kettle", "description": "Likely a fraud", "is_public": is_public,
            "updated_at": date, "comments": [{"body": "Likely a fraud", "public": false}, {"body": "Hello", "public": is_public}],
        })
    };
    let tickets = [ticket(1, true, "never"), ticket(2, false, "2027-01-01T10:00:00Z"), ticket(3, true, "2026-12-01")];
    let export =
        Export::of("tickets.json", json!({"tickets": tickets, "users": [{"id": 7, "email": ADA}]}).to_string());
    let staff = export.staff(&[]).await;
    let ada = staff.acting_for(ADA).with_role("user");
    assert_eq!(ids(&staff, json!({"query": "fraud", "requester": ADA})).await, json!(["2", "3", "1"]));
    assert_eq!(ids(&ada, json!({})).await, json!(["3", "1"]));
    assert!(!ada.output("get_ticket", json!({"ticket_id": "1"})).await.to_string().contains("fraud"));
}

#[tokio::test]
async fn a_row_for_each_comment_is_one_ticket_whose_comments_are_for_staff() {
    let rows = "Issue key,Summary,Reporter,Comment,Comment\nSUP-1,Kettle,ada@example.com,One,Two\nSUP-1,,,Three,\n";
    let export = Export::of("tickets.csv", rows);
    let staff = export.staff(&[]).await;
    assert_eq!(messages(&staff, "sup-1").await, json!(["One", "Two", "Three"]));
    assert_eq!(messages(&staff.acting_for(ADA).with_role("user"), "SUP-1").await, json!([]));
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_the_cause() {
    let csv = |text: String| ("tickets.csv", text.into_bytes());
    for ((name, bytes), cause) in [
        (csv(CLEAN.replace("photo\"", "photo")), "line 2: a quote is never closed"),
        (
            csv(CLEAN.replace("photo\"", "photo").replace("Thanks", "\"Thanks\"")),
            "line 2: text follows a closing quote",
        ),
        (csv(CLEAN.replace("Thanks", "Thanks, Jo")), "line 4: it has 7 cells, and the header 6"),
        (csv(CLEAN.replace("Thanks", "Thanks\nJo")), "line 5: it has 1 cells"),
        (csv(CLEAN.replace("1043", "1042")), "line 4: it has the id of line 2"),
        (csv(CLEAN.replace("1043", "1.23E+11")), "line 4: a spreadsheet has rounded the id"),
        (csv(CLEAN.replace("1043", "")), "line 4: it has no id"),
        (csv(CLEAN.replace("status", "E-mail")), "line 2: two columns give its Email"),
        (csv(CLEAN.replace("id,", "Nr,")), "Name them in TICKETS_COLUMNS"),
        (csv(dated("03/01/2027", "04/01/2027")), "line 2: `03/01/2027` could have the day or the month first"),
        (csv("\n".to_owned()), "it is empty"),
        (("tickets.csv", b"id,subject\n1,Caf\xe9".to_vec()), "Set TICKETS_ENCODING"),
        (("tickets.xlsx", b"PK\x03\x04".to_vec()), "Save the tickets as CSV"),
        (("tickets.json", b"[{\"id\": 1},\n{\"id\"".to_vec()), "line 2"),
        (("tickets.json", b"{\"error\": \"Forbidden\"}".to_vec()), "no ticket has a subject"),
        (("tickets.json", b"[{\"nr\": 1, \"subject\": \"Hi\"}]".to_vec()), "ticket 1 of the file: it has no id"),
        (("tickets.json", b"[".repeat(9000)), "recursion limit"),
    ] {
        let export = Export::of(name, bytes);
        assert_has(build("tickets", &Settings::of(&export.variables(&[]))).err().expect(cause), cause);
    }
    let export = Export::of("tickets.csv", CLEAN);
    let onto_the_export = export.variables(&[("TICKETS_NOTES_PATH", export.path.to_str().unwrap())]);
    assert_has(build("tickets", &Settings::of(&onto_the_export)).err().unwrap(), "another file than the export");
}

#[test]
fn dates_become_iso_8601_or_stay_as_written() {
    for (written, read) in [
        ("2027/01/03", "2027-01-03"),
        ("3 January 2027", "2027-01-03"),
        ("June 3, 2027, 12:05 am", "2027-06-03T00:05:00"),
        ("03/Jan/27 2:05 PM", "2027-01-03T14:05:00"),
        ("03.01.2027", "2027-01-03"),
        ("03/01/2027", "2027-03-01"),
        ("2027-01-03T14:05:00.123+0300", "2027-01-03T11:05:00Z"),
        ("2027-01-03 14:05:00 UTC", "2027-01-03T14:05:00Z"),
        ("46390", "2027-01-03"),
        ("46390,75", "2027-01-03T18:00:00"),
        ("1798985100", "2027-01-03T14:05:00Z"),
        ("1798985100000", "2027-01-03T14:05:00Z"),
        ("31/02/2027", "31/02/2027"),
        ("last Tuesday", "last Tuesday"),
    ] {
        assert_eq!(in_iso(written, Some(Order::MonthFirst)).as_deref(), Ok(read));
    }
}
