//! An answer stands only once the `Stop` hooks and the output schema have passed it.

use super::{Effect, Ending, Run};
use caravan_proto::conversations::{Review, entry};

/// As in Claude Code.
const MAX_HOOK_OBJECTIONS: u32 = 8;
const MAX_SCHEMA_MISSES: u32 = 3;

#[derive(Default)]
pub(super) struct Reviews {
    is_asked_for: bool,
    has_passed: bool,
    hook_objections: u32,
    schema_misses: u32,
    pub(super) result: Option<String>,
}

impl Run {
    pub(super) fn awaits_review(&self) -> bool {
        self.rules.reviews_answers && self.verdict == Some(Ending::COMPLETED) && !self.reviews.has_passed
    }

    pub(super) fn ask_for_review(&mut self) {
        if !std::mem::replace(&mut self.reviews.is_asked_for, true) {
            let objections = Some(self.reviews.hook_objections).filter(|count| *count < MAX_HOOK_OBJECTIONS);
            self.next.effects.push(Effect::Review { answer: self.output.clone(), objections });
        }
    }

    pub(super) fn on_review(&mut self, mut review: Review) {
        if std::mem::take(&mut self.reviews.is_asked_for) {
            review.is_final = review.misses_schema && self.reviews.schema_misses + 1 >= MAX_SCHEMA_MISSES;
            self.append(entry::Kind::Review(review));
        }
    }

    pub(super) fn fold_review(&mut self, review: &Review) {
        match &review.feedback {
            None => (self.reviews.has_passed, self.reviews.result) = (true, review.result.clone()),
            Some(feedback) => {
                self.verdict = review.is_final.then(|| Ending::failed("invalid_output", feedback));
                self.reviews.schema_misses += u32::from(review.misses_schema);
                self.reviews.hook_objections += u32::from(!review.misses_schema);
            }
        }
    }
}
