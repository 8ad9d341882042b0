//! House documents: rules that anybody may read, and such things as the door code, which only confirmed guests may.

use caravan_chassis::db::Sql;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::errand::{Answer, Errand};
use super::market::{Visit, one_line};
use crate::kit::ToolError;
use crate::kit::schema::{Id, Line};

/// Few and short enough for a model to read them all, so that no search can miss an answer.
const DOCUMENTS_MAX: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadHouseDocuments {
    /// Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Id")]
    villa_id: String,
}

impl Errand for ReadHouseDocuments {
    const NAME: &str = "read_house_documents";
    const TITLE: &str = "Read a villa's house documents";
    const DESCRIPTION: &str = "Returns every house document of a villa that the user may read, whole. `withheld` \
        counts those that open only once a stay is confirmed, and until it ends.";
    const IS_CHANGE: bool = false;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let villa = visit.visible_villa(&self.villa_id).await?;
        let is_insider = visit.is_insider(&villa).await?;
        let sql = visit.sql("SELECT * FROM villa_documents WHERE tenant_id = ? AND villa_id = ? ORDER BY title");
        let (rows, mut documents) = (visit.run(sql.bind(&villa.id)).await?, Vec::new());
        for row in &rows {
            let (title, text) = (row.get::<&str>("title")?, row.get::<&str>("body")?);
            let is_public = row.get::<i64>("is_public")? == 1;
            documents.extend(
                (is_public || is_insider).then(|| json!({"title": title, "is_public": is_public, "text": text})),
            );
        }
        Ok(json!({"villa": villa.name, "withheld": rows.len() - documents.len(), "documents": documents}))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SaveHouseDocument {
    /// Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Id")]
    villa_id: String,
    /// It replaces the document with the same title. Example: "House rules".
    #[schemars(with = "Line")]
    title: String,
    /// The whole text. Empty removes the document. Example: "No smoking indoors. Quiet after 22:00."
    #[schemars(length(max = 4000))]
    text: String,
    /// True lets anybody read it. Default: only hosts and confirmed guests. Example: true.
    #[serde(default)]
    is_public: bool,
}

impl Errand for SaveHouseDocument {
    const NAME: &str = "save_house_document";
    const TITLE: &str = "Write a house document";
    const DESCRIPTION: &str = "For a villa's owner or manager: adds, replaces or removes one of its 10 house \
        documents. Keep addresses, door codes and passwords out of public ones. Returns the titles that it now has.";
    const IS_CHANGE: bool = true;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let (villa, title) = (visit.hosted_villa(&self.villa_id).await?, one_line(&self.title));
        let old = visit.sql("DELETE FROM villa_documents WHERE tenant_id = ? AND villa_id = ? AND title = ?");
        let was_there = !visit.run(old.push("RETURNING title").bind(&villa.id).bind(&title)).await?.is_empty();
        let is_removal = self.text.trim().is_empty();
        if is_removal {
            ToolError::unless(was_there, "There is no document with this title.")?;
        } else {
            visit.run(add(&visit.tenant, &villa.id, [&title, &self.text], self.is_public)).await?;
        }
        let all = visit.sql("SELECT title FROM villa_documents WHERE tenant_id = ? AND villa_id = ? ORDER BY title");
        let rows = visit.run(all.bind(&villa.id)).await?;
        ToolError::unless(rows.len() <= DOCUMENTS_MAX, format!("A villa has {DOCUMENTS_MAX} documents. Remove one."))?;
        let what = if is_removal { "removed" } else { "written" };
        visit.tell(villa.hosts(), &format!("At {}, the document \"{title}\" was {what}.", villa.name));
        let titles = rows.iter().map(|row| row.get("title")).collect::<Result<Vec<&str>, _>>()?;
        Ok(json!({"villa": villa.name, "titles": titles}))
    }
}

pub(super) fn add(tenant: &str, villa_id: &str, [title, text]: [&str; 2], is_public: bool) -> Sql {
    let sql = Sql::new("INSERT INTO villa_documents VALUES (?, ?, ?, ?, ?)");
    sql.bind(tenant).bind(villa_id).bind(title).bind(text).bind(is_public)
}
