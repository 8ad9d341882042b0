//! Why the store refuses, and how each refusal is told over gRPC.

use caravan_chassis::db::DbError;
use caravan_chassis::grpc::status::{fenced, forbidden, not_found, refuse};
use caravan_proto::common::Role;
use caravan_proto::name_of;
use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("only its own user may do this")]
    NotTheUser,
    #[error("this approval is reserved for the role `{}`", name_of(.0))]
    ReservedFor(Role),
    #[error("the conversation has an active run")]
    Busy,
    #[error("the conversation already has {0} unfinished runs")]
    QueueFull(usize),
    #[error("this user may start {0} runs a minute")]
    TooOften(u32),
    #[error("this user may have {0} runs going at once")]
    TooManyAtOnce(u32),
    #[error("a user may upload 1,000 files or 500 MB a day")]
    TooManyUploads,
    #[error("a user may make {0} forks a day that get no message")]
    TooManyForks(i64),
    #[error("a user may have {0} shares: revoke one first")]
    TooManyShares(i64),
    #[error("this takes the id of a message whose role is `user`")]
    NotAUsersMessage,
    #[error("this run is a sub-agent: cancel or answer the run that started it")]
    IsChild,
    #[error("`input` may be left out only after a run that stopped or failed")]
    NothingToContinue,
    #[error("this idempotency key was used for a different request")]
    KeyReused,
    #[error("the call was already decided the other way")]
    AlreadyDecided,
    #[error("the database was restored, and staff must review this run before it can go on")]
    Held,
    #[error("this run is not on the list of held runs")]
    NotHeld,
    #[error("the approval has expired")]
    Expired,
    #[error("the run has passed to another owner")]
    Fenced,
    #[error(transparent)]
    Db(#[from] DbError),
}

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        let (code, reason) = match error {
            StoreError::NotFound(what) => return not_found(what),
            StoreError::NotTheUser | StoreError::ReservedFor(_) => return forbidden(error.to_string()),
            StoreError::Fenced => return fenced(),
            StoreError::Db(error) => return error.into(),
            StoreError::Busy => (Code::FailedPrecondition, "CONVERSATION_BUSY"),
            StoreError::QueueFull(_) => (Code::ResourceExhausted, "QUEUE_FULL"),
            StoreError::TooOften(_) => (Code::ResourceExhausted, "RATE_LIMITED"),
            StoreError::TooManyAtOnce(_) => (Code::ResourceExhausted, "TOO_MANY_RUNS"),
            StoreError::TooManyUploads => (Code::ResourceExhausted, "TOO_MANY_UPLOADS"),
            StoreError::TooManyForks(_) => (Code::ResourceExhausted, "TOO_MANY_FORKS"),
            StoreError::TooManyShares(_) => (Code::FailedPrecondition, "TOO_MANY_SHARES"),
            StoreError::NotAUsersMessage => (Code::InvalidArgument, "INVALID_ARGUMENT"),
            StoreError::IsChild => (Code::FailedPrecondition, "RUN_IS_SUB_AGENT"),
            StoreError::NothingToContinue => (Code::InvalidArgument, "NOTHING_TO_CONTINUE"),
            StoreError::KeyReused => (Code::AlreadyExists, "IDEMPOTENCY_KEY_REUSED"),
            StoreError::AlreadyDecided => (Code::AlreadyExists, "ALREADY_DECIDED"),
            StoreError::Held => (Code::FailedPrecondition, "HELD_FOR_REVIEW"),
            StoreError::NotHeld => (Code::FailedPrecondition, "NOT_HELD"),
            StoreError::Expired => (Code::FailedPrecondition, "APPROVAL_EXPIRED"),
        };
        refuse(code, reason, error.to_string())
    }
}
