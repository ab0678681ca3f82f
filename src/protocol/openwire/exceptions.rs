//! Refusals as the Java exceptions that a client throws for them.

use super::writer::Writer;
use crate::command::{Cause, Refusal};

/// Leaves room in a string field for an XA code, which must come last.
const REASON_BYTES: usize = 16 << 10;

/// Where a client looks for the JMS classes. A wrong guess loses only the exception's subtype.
#[derive(Clone, Copy)]
pub enum Package {
    Javax,
    Jakarta,
}

impl Package {
    pub fn of_client(version: Option<&str>) -> Self {
        let major = version.and_then(|version| version.split('.').next()?.parse::<u32>().ok());
        if major >= Some(6) { Self::Jakarta } else { Self::Javax }
    }
}

impl Writer<'_> {
    pub fn jms_exception(&mut self, package: Package, refusal: &Refusal) -> &mut Self {
        let package = match package {
            Package::Javax => "javax",
            Package::Jakarta => "jakarta",
        };
        let class = match refusal.cause {
            Cause::InvalidSelector => "InvalidSelectorException",
            Cause::InvalidClientId => "InvalidClientIDException",
            Cause::InvalidDestination | Cause::NotFound => "InvalidDestinationException",
            Cause::InvalidMessage => "MessageFormatException",
            Cause::Full => "ResourceAllocationException",
            Cause::OutOfOrder => "IllegalStateException",
            Cause::RolledBack => "TransactionRolledBackException",
            // Only under this name does a client give up a socket whose login was refused.
            Cause::BadLogin | Cause::Denied => {
                return self
                    .bool(true)
                    .string("java.lang.SecurityException")
                    .string(reason(refusal));
            }
            Cause::InUse
            | Cause::TooLarge
            | Cause::UnknownTransaction
            | Cause::Unsupported
            | Cause::Closed => "JMSException",
        };
        self.bool(true).string(&format!("{package}.jms.{class}")).string(reason(refusal))
    }

    /// Error codes have no field: the client finds this one at the end of the message.
    pub fn xa_exception(&mut self, refusal: &Refusal) -> &mut Self {
        const XA_RBROLLBACK: i32 = 100;
        const XAER_RMERR: i32 = -3;
        const XAER_NOTA: i32 = -4;
        const XAER_PROTO: i32 = -6;
        const XAER_RMFAIL: i32 = -7;
        let code = match refusal.cause {
            Cause::RolledBack => XA_RBROLLBACK,
            Cause::UnknownTransaction => XAER_NOTA,
            Cause::OutOfOrder | Cause::InUse => XAER_PROTO,
            Cause::Closed => XAER_RMFAIL,
            _ => XAER_RMERR,
        };
        let message = format!("{}; xaErrorCode:{code}", reason(refusal));
        self.bool(true).string("javax.transaction.xa.XAException").string(&message)
    }
}

fn reason(refusal: &Refusal) -> &str {
    &refusal.reason[..refusal.reason.floor_char_boundary(REASON_BYTES)]
}
