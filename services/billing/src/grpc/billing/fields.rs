//! Reads the fields of requests that change the books.

use crate::accounts::adjustments::AdjustError;
use crate::accounts::settings::Change;
use crate::ledger::{Details, Entry};
use caravan_chassis::grpc::status::{invalid, refuse};
use caravan_chassis::ids::is_name;
use caravan_chassis::money::parse_usd;
use caravan_proto::billing::{CorrectRequest, EntryKind, TopUpRequest};
use caravan_proto::common::Caller;
use rust_decimal::Decimal;
use tonic::{Code, Status};

const NONE: &str = "none";
const MAX_MARKUP_PERCENT: i64 = 10_000;
const MAX_NOTE_BYTES: usize = 1000;

fn change<T>(text: &Option<String>, read: impl Fn(&str) -> Result<T, Status>) -> Result<Change<T>, Status> {
    let given = text.as_deref().map(str::trim);
    given.map(|text| (!text.eq_ignore_ascii_case(NONE)).then(|| read(text)).transpose()).transpose()
}

pub fn limit(field: &str, text: &Option<String>) -> Result<Change<i64>, Status> {
    change(text, |text| parse_usd(text).map_err(|problem| invalid(field, format!("{problem}, or else `{NONE}`"))))
}

pub fn markup_basis_points(text: &Option<String>) -> Result<Option<i64>, Status> {
    let read = |text: &str| {
        let percent = Decimal::from_str_exact(text.trim_end_matches('%').trim_end()).ok().map(|it| it.normalize());
        let percent = percent.filter(|it| it.scale() <= 2 && (Decimal::ZERO..=MAX_MARKUP_PERCENT.into()).contains(it));
        percent.and_then(|percent| (percent * Decimal::ONE_HUNDRED).try_into().ok()).ok_or_else(|| {
            invalid(
                "markup_percent",
                format!("must be from 0 to {MAX_MARKUP_PERCENT}, with at most two decimal places"),
            )
        })
    };
    Ok(change(text, read)?.map(Option::unwrap_or_default))
}

pub fn customer_id(text: &Option<String>) -> Result<Change<String>, Status> {
    change(text, |id| {
        let is_id = is_name(id) && id.bytes().all(|byte| byte.is_ascii_graphic());
        is_id
            .then(|| id.to_owned())
            .ok_or_else(|| invalid("customer_id", format!("must be a customer's id, or `{NONE}`")))
    })
}

pub fn top_up(request: TopUpRequest, by: &Caller) -> Result<Entry, Status> {
    let credit = signed("amount_usd", &request.amount_usd)?;
    if credit < 0 {
        return Err(invalid("amount_usd", "must not be negative: a correction takes credit back"));
    }
    Ok(Entry { credit, ..signed_by(EntryKind::TopUp, request.idempotency_key, request.note, by)? })
}

pub fn correction(request: CorrectRequest, by: &Caller) -> Result<Entry, Status> {
    let (amount, credit) = match (&request.amount_usd, &request.credit_usd) {
        (Some(amount), None) => (signed("amount_usd", amount)?, 0),
        (None, Some(credit)) => (0, signed("credit_usd", credit)?),
        _ => return Err(invalid("amount_usd", "or `credit_usd` must be given, and not both")),
    };
    if request.note.trim().is_empty() {
        return Err(invalid("note", "must say why"));
    }
    Ok(Entry { amount, credit, ..signed_by(EntryKind::Correction, request.idempotency_key, request.note, by)? })
}

fn signed_by(kind: EntryKind, key: String, note: String, by: &Caller) -> Result<Entry, Status> {
    if !is_name(&key) {
        return Err(invalid("idempotency_key", "must be 1 to 256 bytes, such as the id of the payment"));
    } else if note.len() > MAX_NOTE_BYTES {
        return Err(invalid("note", format!("must be at most {MAX_NOTE_BYTES} bytes")));
    }
    let details = Details { note, created_by: by.user.clone(), ..Details::default() };
    Ok(Entry { kind, idempotency_key: Some(key), details, ..Entry::default() })
}

fn signed(field: &str, text: &str) -> Result<i64, Status> {
    let (sign, size) = text.trim().strip_prefix('-').map_or((1, text), |size| (-1, size));
    match parse_usd(size).map_err(|problem| invalid(field, problem))? {
        0 => Err(invalid(field, "must not be zero")),
        nanos => Ok(sign * nanos),
    }
}

impl From<AdjustError> for Status {
    fn from(error: AdjustError) -> Self {
        match error {
            AdjustError::KeyReused => refuse(Code::AlreadyExists, "IDEMPOTENCY_KEY_REUSED", error.to_string()),
            AdjustError::NotPrepaid => refuse(Code::FailedPrecondition, "NOT_PREPAID", error.to_string()),
            AdjustError::OutOfRange(..) => refuse(Code::FailedPrecondition, "OUT_OF_RANGE", error.to_string()),
            AdjustError::Store(cause) => cause.into(),
        }
    }
}
