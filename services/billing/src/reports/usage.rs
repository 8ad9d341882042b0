//! Grouped usage and monthly statements.

use super::sums::{Group, GroupKey, Grouping, Sums};
use crate::accounts::AccountId;
use crate::calendar::{self, day_number, month_number, spell_day};
use crate::ledger::rollup;
use caravan_chassis::db::Db;
use caravan_chassis::grpc::status::invalid;
use caravan_chassis::money::format_usd;
use caravan_chassis::page::Page;
use caravan_proto::billing::{
    EntryKind, GetStatementRequest, GetStatementResponse, ListUsageRequest, ListUsageResponse, StatementLine,
    UsageGroup,
};
use jiff::civil::Date;
use tonic::Status;

const MAX_DAYS: usize = 366;

pub async fn usage(
    db: &Db,
    account: &AccountId,
    today: Date,
    request: &ListUsageRequest,
) -> Result<ListUsageResponse, Status> {
    let page = Page::new(request.page_size, &request.page_token)?;
    let by = grouping(request.group_by.as_deref().unwrap_or("day"))?;
    let last = request.to.as_deref().map_or(Ok(today), |text| day("to", text))?;
    let first = request.from.as_deref().map_or(Ok(last.first_of_month()), |text| day("from", text))?;
    let days: Vec<_> = calendar::days(first, last).take(MAX_DAYS + 1).map(day_number).collect();
    if !(1..=MAX_DAYS).contains(&days.len()) {
        return Err(invalid("from", format!("must be on {last} or in the {} days before it", MAX_DAYS - 1)));
    }
    let periods = if by.day { days } else { calendar::periods(first, last) };

    rollup::catch_up(db, &account.tenant_id).await?;
    let sums = Sums { db, tenant_id: &account.tenant_id, user: account.user(), last_kind: EntryKind::Tool, by };
    let mut groups = sums.page(&periods, GroupKey::after(&page)?.as_ref(), page.limit()).await?;
    let next_page_token = page.finish(&mut groups, |group| group.key.token());
    let show = |Group { key, entries, amount, cache_savings, usage, .. }| UsageGroup {
        day: by.day.then(|| spell_day(key.day)),
        user: by.user.then_some(key.user),
        agent: by.agent.then_some(key.agent),
        model: by.model.then_some(key.model),
        tool: by.tool.then_some(key.tool),
        calls: entries,
        usage: Some(usage),
        cost_usd: format_usd(amount),
        cache_savings_usd: format_usd(cache_savings),
    };
    Ok(ListUsageResponse { items: groups.into_iter().map(show).collect(), next_page_token })
}

pub async fn statement(
    db: &Db,
    account: &AccountId,
    today: Date,
    request: &GetStatementRequest,
) -> Result<GetStatementResponse, Status> {
    let page = Page::new(request.page_size, &request.page_token)?;
    let first = day("month", &format!("{}-01", request.month.trim()))
        .map_err(|_| invalid("month", "must be a month, such as 2027-01"))?;
    let month = [month_number(first)];

    rollup::catch_up(db, &account.tenant_id).await?;
    let by = Grouping { kind: true, ..Grouping::default() };
    let sums = Sums { db, tenant_id: &account.tenant_id, user: account.user(), last_kind: EntryKind::Correction, by };
    let totals = sums.page(&month, None, i64::MAX).await?;
    let own = Sums { user: Some(&account.user), ..sums }.page(&month, None, i64::MAX).await?;
    let lines = Sums { by: Grouping { user: true, model: true, tool: true, ..by }, ..sums };
    let mut lines = lines.page(&month, GroupKey::after(&page)?.as_ref(), page.limit()).await?;

    let total: i64 = totals.iter().map(|group| group.amount).sum();
    let corrections = totals.iter().find(|group| group.key.kind == EntryKind::Correction as i64);
    let corrections = corrections.map_or(0, |group| group.amount);
    Ok(GetStatementResponse {
        tenant_id: account.tenant_id.clone(),
        user: account.user().map(str::to_owned),
        month: first.strftime("%Y-%m").to_string(),
        is_final: first.last_of_month() < today,
        usage_usd: format_usd(total - corrections),
        corrections_usd: format_usd(corrections),
        total_usd: format_usd(total),
        credit_usd: format_usd(own.iter().map(|group| group.credit).sum()),
        cache_savings_usd: format_usd(totals.iter().map(|group| group.cache_savings).sum()),
        next_page_token: page.finish(&mut lines, |group| group.key.token()),
        items: lines.into_iter().map(line).collect(),
    })
}

fn line(Group { key, entries, amount, credit, cache_savings, usage }: Group) -> StatementLine {
    StatementLine {
        user: key.user,
        kind: key.kind as i32,
        model: key.model,
        tool: key.tool,
        entries,
        usage: Some(usage),
        amount_usd: format_usd(amount),
        credit_usd: format_usd(credit),
        cache_savings_usd: format_usd(cache_savings),
    }
}

fn grouping(names: &str) -> Result<Grouping, Status> {
    let mut by = Grouping::default();
    for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        *match name {
            "day" => &mut by.day,
            "user" => &mut by.user,
            "agent" => &mut by.agent,
            "model" => &mut by.model,
            "tool" => &mut by.tool,
            _ => return Err(invalid("group_by", "takes `day`, `user`, `agent`, `model` and `tool`, with commas")),
        } = true;
    }
    Ok(by)
}

/// A year of two digits could as well be a day.
fn day(field: &str, text: &str) -> Result<Date, Status> {
    let day = Date::strptime("%F", text.trim()).ok().filter(|day| day.year() >= 1970);
    day.ok_or_else(|| invalid(field, "must be a day, such as 2027-01-31"))
}
