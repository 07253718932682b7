//! Offer codes. Claims and redemptions run in the one write transaction, so they cannot race.

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::ids::{CustomerId, random_token};
use crate::model::time::Millis;
use crate::store::Tx;
use crate::store::sql::{Sql, pair};

/// The characters in a code, which make 80 random bits.
pub const CODE_LENGTH: usize = 16;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Claim {
    pub offer: String,
    pub customer: Option<CustomerId>,
    pub claimed_ms: Millis,
    pub expires_ms: Option<Millis>,
    pub redeemed_ms: Option<Millis>,
}

impl Claim {
    /// Whether the code can no longer be redeemed.
    fn is_dead(&self, wall: Millis) -> bool {
        self.redeemed_ms.is_some() || self.expires_ms.is_some_and(|at| at <= wall)
    }
}

/// Selects claims. The end of a campaign, if the offer follows it, overrides each claim's own
/// expiry.
const CLAIMS: &str = "SELECT offer, customer, claimed_ms,
        iif(offer_end.offer ISNULL, expires_ms, ends_ms) AS expires_ms, redeemed_ms
    FROM offer_claim LEFT JOIN offer_end USING (offer)";

fn read_row(row: &rusqlite::Row) -> rusqlite::Result<Claim> {
    Ok(Claim {
        offer: row.get("offer")?,
        customer: row.get("customer")?,
        claimed_ms: row.get("claimed_ms")?,
        expires_ms: row.get("expires_ms")?,
        redeemed_ms: row.get("redeemed_ms")?,
    })
}

/// Makes the offer's codes, old ones included, last until the campaign ends.
pub fn follow_campaign_end(tx: &mut Tx, offer: &str, ends_ms: Option<Millis>) -> Result<()> {
    tx.run("REPLACE INTO offer_end (offer, ends_ms) VALUES (?, ?)", (offer, ends_ms))?;
    Ok(())
}

/// Makes each of the offer's codes last until the end that it got when it was claimed.
pub fn keep_own_ends(tx: &mut Tx, offer: &str) -> Result<()> {
    tx.run("DELETE FROM offer_end WHERE offer = ?", [offer])?;
    Ok(())
}

/// Whether the customer has a code of this offer that has expired or been redeemed.
pub fn has_dead_code(tx: &Tx, offer: &str, customer: &str) -> Result<bool> {
    let sql = format!("{CLAIMS} WHERE customer = ? AND offer = ?");
    Ok(tx.first(&sql, [customer, offer], read_row)?.is_some_and(|claim| claim.is_dead(tx.wall)))
}

/// The customer's code: the one they have, or a new one. `None` once the stock is gone.
pub fn claim(
    tx: &mut Tx,
    offer: &str,
    customer: &str,
    stock: Option<u32>,
    expires_ms: Option<Millis>,
) -> Result<Option<String>> {
    let held = tx.maybe(
        "SELECT code FROM offer_claim WHERE customer = ? AND offer = ?",
        [customer, offer],
    )?;
    let claimed = tally(tx, offer)?.0;
    if held.is_some() || stock.is_some_and(|stock| claimed >= stock) {
        return Ok(held);
    }
    let code = random_token(CODE_LENGTH)?;
    tx.run(
        "INSERT INTO offer_claim (code, offer, customer, claimed_ms, expires_ms) VALUES (?, ?, ?, ?, ?)",
        (&code, offer, customer, tx.wall, expires_ms),
    )?;
    tx.run(
        "INSERT INTO offer_tally (offer, claimed) VALUES (?, 1)
         ON CONFLICT DO UPDATE SET claimed = claimed + 1",
        [offer],
    )?;
    Ok(Some(code))
}

/// Whether the code was given to a customer, so that no reply may show it.
pub fn is_code(db: &Connection, code: &str) -> Result<bool> {
    db.any("SELECT 1 FROM offer_claim WHERE code = ?", [code])
}

pub enum Redemption {
    Done(Claim),
    Already,
    Expired,
    Unknown,
    Paused,
}

pub fn redeem(tx: &mut Tx, code: &str) -> Result<Redemption> {
    let code = code.trim().to_ascii_uppercase();
    let claim = tx.first(&format!("{CLAIMS} WHERE code = ?"), [&code], read_row)?;
    Ok(match claim {
        None => Redemption::Unknown,
        Some(claim) if claim.redeemed_ms.is_some() => Redemption::Already,
        Some(claim) if claim.expires_ms.is_some_and(|at| at <= tx.wall) => Redemption::Expired,
        Some(_) if tx.index().offers_paused() => Redemption::Paused,
        Some(claim) => {
            tx.run("UPDATE offer_claim SET redeemed_ms = ? WHERE code = ?", (tx.wall, code))?;
            tx.run(
                "UPDATE offer_tally SET redeemed = redeemed + 1 WHERE offer = ?",
                [&claim.offer],
            )?;
            Redemption::Done(claim)
        }
    })
}

/// How many of the offer's codes have been claimed, and how many redeemed.
pub fn tally(db: &Connection, offer: &str) -> Result<(u32, u32)> {
    Ok(db
        .first(
            "SELECT claimed, redeemed FROM offer_tally WHERE offer = ?",
            [offer],
            pair("claimed", "redeemed"),
        )?
        .unwrap_or_default())
}

pub fn claims_of(db: &Connection, customer: &str) -> Result<Vec<Claim>> {
    db.rows(&format!("{CLAIMS} WHERE customer = ?"), [customer], read_row)
}
