-- The whole database. Times ending in _ms are Unix milliseconds by our clock; those ending in _s
-- are Unix seconds by WeCom's. Staff ids compare without regard to case; no other id does.

-- "WCED", so that another program's file is refused.
PRAGMA application_id = 1464026436;
PRAGMA user_version = 2;

-- Single values. The names are in src/store/tables/settings.rs.
CREATE TABLE setting (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

------------------------------------------------------------------------------------ The shadow

-- One row for each relation between a salesperson and a customer.
CREATE TABLE t_wecom_customer (
    sales_userid    TEXT NOT NULL COLLATE NOCASE,
    external_userid TEXT NOT NULL,
    name            TEXT NOT NULL,
    remark          TEXT NOT NULL,
    tags            TEXT NOT NULL,               -- JSON list of corp tag ids, sorted
    vip_level       INTEGER NOT NULL,            -- from tags alone; attributes can raise it when read
    phone           TEXT NOT NULL,               -- JSON list of normalised numbers
    unionid         TEXT,
    added_s         INTEGER NOT NULL,
    unfollowed      INTEGER NOT NULL,            -- 1: the customer removed the salesperson
    search_id       INTEGER NOT NULL,            -- its row in customer_search
    PRIMARY KEY (external_userid, sales_userid)
) STRICT, WITHOUT ROWID;
CREATE INDEX t_wecom_customer_unionid ON t_wecom_customer (unionid) WHERE unionid NOTNULL;

-- The search index over names, remarks and phone numbers. It is cheaper to write than a B-tree
-- index, because it only appends.
CREATE VIRTUAL TABLE customer_search USING fts5 (words, external_userid UNINDEXED, columnsize = 0);
INSERT INTO customer_search (customer_search, rank) VALUES ('secure-delete', 1);
-- A view of that index, which stores nothing. It tells how many words have a given prefix.
CREATE VIRTUAL TABLE customer_word USING fts5vocab (customer_search, instance);

-- When a customer last added, and last removed, a salesperson. No pull shows such a removal, so
-- only this table knows of it. The relation is unfollowed while removed_s >= added_s.
CREATE TABLE follow_event (
    external_userid TEXT NOT NULL,
    sales_userid    TEXT NOT NULL COLLATE NOCASE,
    added_s         INTEGER NOT NULL DEFAULT -2,
    removed_s       INTEGER NOT NULL DEFAULT -3,
    PRIMARY KEY (external_userid, sales_userid)
) STRICT, WITHOUT ROWID;

CREATE TABLE t_wecom_group (
    chat_id        TEXT PRIMARY KEY,
    name           TEXT NOT NULL DEFAULT '',
    owner          TEXT NOT NULL DEFAULT '' COLLATE NOCASE,  -- '' if it was never read
    status         TEXT NOT NULL,                            -- active, dismissed or unreadable
    member_version TEXT,
    member_count   INTEGER NOT NULL DEFAULT 0,
    changed_ms     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- No foreign key to the customers: a member may be nobody's contact.
CREATE TABLE t_wecom_group_member (
    chat_id         TEXT NOT NULL,
    external_userid TEXT NOT NULL,     -- an employee's userid where kind is 'staff'
    kind            TEXT NOT NULL,     -- staff or external
    join_scene      INTEGER NOT NULL,  -- 1 invited, 2 by link, 3 by QR code; events give only 1 or 3
    name            TEXT NOT NULL,     -- '' until the group is next pulled
    PRIMARY KEY (chat_id, external_userid)
) STRICT, WITHOUT ROWID;

-- Recent events about group members. One that is not applied waits for its predecessor. One that is
-- applied is kept, to be applied again if a pull returns older data.
CREATE TABLE member_link (
    id           INTEGER PRIMARY KEY,
    chat_id      TEXT NOT NULL,
    from_version TEXT NOT NULL,
    to_version   TEXT NOT NULL,
    change       TEXT NOT NULL,  -- JSON
    applied      INTEGER NOT NULL DEFAULT 0,
    repeated     INTEGER NOT NULL DEFAULT 0,
    received_ms  INTEGER NOT NULL,
    UNIQUE (chat_id, from_version, to_version)
) STRICT;
CREATE INDEX member_link_unapplied ON member_link (chat_id) WHERE NOT applied;

CREATE TABLE corp_tag (
    tag_id   TEXT PRIMARY KEY,
    group_id TEXT NOT NULL,
    path     TEXT NOT NULL,    -- "group/name"
    deleted  INTEGER NOT NULL  -- a deleted tag may linger on customers, and grants nothing
) STRICT, WITHOUT ROWID;

-- Everyone ever seen as an employee. Their messages on a bridge get no answer. A reconcile also
-- needs them, because WeCom lists a departed owner's groups only when asked by userid.
CREATE TABLE known_staff (userid TEXT PRIMARY KEY COLLATE NOCASE) STRICT, WITHOUT ROWID;

-- Records that must be pulled again. Marking one again gives it a new seq, and a pull clears marks
-- by seq, so a mark made during the pull survives it.
CREATE TABLE refetch_mark (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT,
    kind      TEXT NOT NULL,      -- customer, group or tags
    subject   TEXT NOT NULL,
    aspect    TEXT NOT NULL,      -- what about it changed: a salesperson, a tag, "owner"; '' for anything
    doubt     INTEGER NOT NULL,   -- 1: answers that depend on it wait
    urgency   INTEGER NOT NULL,   -- 0 a message waits, 1 an event came, 2 a reconcile asks
    due_ms    INTEGER NOT NULL,   -- set when the mark is first made
    settle_ms INTEGER NOT NULL,   -- only a pull begun at or after this clears the mark
    attempts  INTEGER NOT NULL DEFAULT 0,
    for_reconcile INTEGER NOT NULL,  -- 1: the run is not over until this has been fetched
    UNIQUE (kind, subject, aspect)
) STRICT;
CREATE INDEX refetch_mark_for_reconcile ON refetch_mark (for_reconcile) WHERE for_reconcile;
CREATE INDEX refetch_mark_due ON refetch_mark (kind, urgency, due_ms);

-- After a restore and until the next full reconcile: what has been fetched since, and is trusted.
CREATE TABLE refetched (kind TEXT NOT NULL, subject TEXT NOT NULL, PRIMARY KEY (kind, subject))
    STRICT, WITHOUT ROWID;

-- Imports and reconciles. At most one is unfinished.
CREATE TABLE sync_run (
    id          INTEGER PRIMARY KEY,
    started_ms  INTEGER NOT NULL,
    finished_ms INTEGER,
    report      TEXT NOT NULL  -- JSON: progress, drift, and what could not be read
) STRICT;

-- What the unfinished run has left to list, with its place in each listing.
CREATE TABLE sync_task (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    task     TEXT NOT NULL,  -- JSON
    due_ms   INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Hashes of the relations that the unfinished run has listed, a row for each page. A flag on the
-- relations themselves would rewrite that whole table on every run.
CREATE TABLE sync_seen (hashes BLOB NOT NULL) STRICT;

-- Hashes of the customers who were refetched during the unfinished run. The run's pages are ignored
-- for them, because any page may be older than the refetch.
CREATE TABLE sync_overtaken (hash INTEGER PRIMARY KEY) STRICT;

-- Imported values. `patch` takes effect only once its import has a row in attribute_import, so an
-- import of many short writes becomes visible all at once.
CREATE TABLE customer_attribute (
    external_userid TEXT PRIMARY KEY,
    data            TEXT NOT NULL,  -- JSON object
    patch           TEXT NOT NULL,  -- JSON merge patch
    import_id       INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE attribute_import (id INTEGER PRIMARY KEY, finished_ms INTEGER NOT NULL) STRICT;
CREATE VIEW attributes AS
    SELECT external_userid,
           iif(import_id IN (SELECT id FROM attribute_import), json_patch(data, patch), data) AS data
    FROM customer_attribute;

-- SHA-256 of the ids of erased customers, so that no pull brings them back.
CREATE TABLE erased (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

--------------------------------------------------------------------------------- The directory

-- One row. The fields are in src/store/tables/org/state.rs.
CREATE TABLE org_state (state TEXT NOT NULL, report TEXT) STRICT;
INSERT INTO org_state (state, report) VALUES ('{}', NULL);

-- Employees. Deleted ones are kept, so that the feed can report their deletion.
CREATE TABLE org_staff (
    id            INTEGER PRIMARY KEY,
    userid        TEXT NOT NULL UNIQUE COLLATE NOCASE,
    name          TEXT NOT NULL,
    status        TEXT NOT NULL,              -- see Account in src/model/org.rs
    deleted       INTEGER NOT NULL,
    departments   TEXT NOT NULL,              -- JSON list, sorted
    leads         TEXT NOT NULL,              -- JSON list of the departments that they lead
    former_userid TEXT,
    is_org_dirty  INTEGER NOT NULL,           -- 0, or the number of the latest request to recompute
    version       INTEGER NOT NULL DEFAULT 0, -- of `permissions`; starts from the clock
    permissions   TEXT DEFAULT '[]'           -- JSON list, sorted; NULL after a restore
) STRICT;
CREATE INDEX org_staff_dirty ON org_staff (id) WHERE is_org_dirty;
CREATE INDEX org_staff_deleted ON org_staff (id) WHERE deleted;
CREATE INDEX org_staff_feed ON org_staff (version) WHERE version > 0;

CREATE TABLE org_department (
    id     INTEGER PRIMARY KEY,
    parent INTEGER NOT NULL,  -- 0 for the root
    name   TEXT NOT NULL,
    hidden INTEGER NOT NULL   -- 1: it can no longer be read
) STRICT;
CREATE INDEX org_department_children ON org_department (parent);

CREATE TABLE org_tag (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL,
    users       TEXT NOT NULL,  -- JSON lists
    departments TEXT NOT NULL
) STRICT;

-- Acknowledged directory events, merged by subject. As in refetch_mark, each new event gives the
-- row a new seq.
CREATE TABLE org_signal (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT,
    kind      TEXT NOT NULL,  -- person, department or tag
    subject   TEXT NOT NULL COLLATE NOCASE,
    hints     TEXT NOT NULL,  -- JSON
    first_ms  INTEGER NOT NULL,
    last_ms   INTEGER NOT NULL,
    callbacks INTEGER NOT NULL,
    UNIQUE (kind, subject)
) STRICT;
CREATE INDEX org_signal_renames ON org_signal (seq) WHERE instr(hints, '"new_userid":"');

-- A storm is one window of directory events.
CREATE TABLE org_storm (
    id              INTEGER PRIMARY KEY,
    callbacks       INTEGER NOT NULL,
    signals         INTEGER NOT NULL,
    calls           INTEGER NOT NULL,
    people_changed  INTEGER NOT NULL,
    first_signal_ms INTEGER NOT NULL,
    due_ms          INTEGER NOT NULL,
    settled_ms      INTEGER
) STRICT;

------------------------------------------------------------------------------ The conversation

-- Every message. The table has no index, because one on random ids would halve throughput. Rows up
-- to the setting inbox_cursor are decided, apart from those in `waiting`.
CREATE TABLE inbox (
    seq         INTEGER PRIMARY KEY,
    channel     TEXT NOT NULL,
    message_id  TEXT NOT NULL,
    chat_id     TEXT,           -- NULL: one to one
    sender      TEXT NOT NULL,
    kind        TEXT NOT NULL,
    text        TEXT NOT NULL,
    extras      TEXT,           -- JSON
    received_ms INTEGER NOT NULL,
    expires_ms  INTEGER NOT NULL
) STRICT;

-- Messages that the cursor has passed but that are undecided, such as those that wait for a pull.
CREATE TABLE waiting (seq INTEGER PRIMARY KEY) STRICT;

-- Messages that their senders took back, by the hash of channel and id. The bot leaves them alone.
CREATE TABLE recalled (message_key INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL) STRICT;

-- Why a message was answered or not. A message that matched no rule has no row.
CREATE TABLE decision (
    seq         INTEGER PRIMARY KEY,
    message_key INTEGER NOT NULL,  -- finds a repeat that has left the in-memory window of ids
    sender      TEXT NOT NULL,
    trail       TEXT NOT NULL,     -- JSON
    decided_ms  INTEGER NOT NULL
) STRICT;
CREATE INDEX decision_by_key ON decision (message_key);
CREATE INDEX decision_by_sender ON decision (sender);

-- Authentic callbacks, and records from bridges, that we did not understand.
CREATE TABLE stray_callback (
    id INTEGER PRIMARY KEY, receiver TEXT NOT NULL, body TEXT NOT NULL, received_ms INTEGER NOT NULL
) STRICT;

-- `conversation` is a hash of the channel, the group or 微信客服 account, and the sender.
CREATE TABLE cooldown (
    conversation INTEGER NOT NULL, rule TEXT NOT NULL, until_ms INTEGER NOT NULL,
    PRIMARY KEY (conversation, rule)
) STRICT, WITHOUT ROWID;
CREATE INDEX cooldown_ends ON cooldown (until_ms);

-- A dialogue under way, a count of unanswered messages, or a handover. An idle conversation has no
-- row.
CREATE TABLE conversation (
    id       INTEGER PRIMARY KEY,
    sender   TEXT NOT NULL,
    state    TEXT NOT NULL,  -- JSON
    until_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX conversation_ends ON conversation (until_ms);

CREATE TABLE offer_claim (
    code        TEXT PRIMARY KEY,
    offer       TEXT NOT NULL,
    customer    TEXT,     -- NULL once the customer is erased; the code still counts against the stock
    claimed_ms  INTEGER NOT NULL,
    expires_ms  INTEGER,
    redeemed_ms INTEGER,
    UNIQUE (customer, offer)
) STRICT;
CREATE TABLE offer_tally (
    offer TEXT PRIMARY KEY, claimed INTEGER NOT NULL, redeemed INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
-- The offers whose codes last until the campaign ends. It follows the config, and overrides
-- offer_claim.expires_ms. NULL: the campaign has no end.
CREATE TABLE offer_end (offer TEXT PRIMARY KEY, ends_ms INTEGER) STRICT, WITHOUT ROWID;

-- Tags that a case has removed. They grant nothing, although pulls may still show them.
CREATE TABLE spent_tag (
    external_userid TEXT NOT NULL,
    sales_userid    TEXT NOT NULL COLLATE NOCASE,
    tag_id          TEXT NOT NULL,
    ended_ms        INTEGER,                     -- when the call that removes it ended
    removed         INTEGER NOT NULL DEFAULT 0,  -- 1: WeCom accepted that call
    PRIMARY KEY (external_userid, sales_userid, tag_id)
) STRICT, WITHOUT ROWID;

-------------------------------------------------------------------------------------- Delivery

-- Every send. Ids start from the clock, so none is used again after a restore or in a new file.
CREATE TABLE outbox (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    channel      TEXT NOT NULL,
    target       TEXT NOT NULL,
    to_group     INTEGER NOT NULL,
    mentions     TEXT NOT NULL,               -- JSON list
    text         TEXT NOT NULL,
    rich         TEXT,                        -- JSON: content or an effect; NULL: plain text
    extras       TEXT NOT NULL,               -- JSON
    guard        TEXT,                        -- JSON: what must still hold when it is claimed
    inbox_seq    INTEGER,                     -- this and the next three: what caused it
    rule         TEXT,
    origin_chat  TEXT,
    person       TEXT,
    created_ms   INTEGER NOT NULL,
    expires_ms   INTEGER NOT NULL,
    state        TEXT NOT NULL,               -- see SendState in src/model/outgoing.rs
    hold         TEXT,                        -- why it is held
    merged_into  INTEGER,                     -- the send that this one was merged into
    parts_sent   INTEGER NOT NULL DEFAULT 0,  -- of a text too long for one message
    attempts     INTEGER NOT NULL DEFAULT 0,  -- at the current part
    first_try_ms INTEGER,                     -- once set, the body never changes
    maybe_sent   INTEGER NOT NULL DEFAULT 0,  -- an attempt at the current part may have arrived
    due_ms       INTEGER NOT NULL,
    finished_ms  INTEGER,
    detail       TEXT,                        -- the last error, or why it ended
    result       TEXT,                        -- JSON from the receiver
    reissues     INTEGER NOT NULL DEFAULT 0,  -- resends after a failure, each under an id of its own
    degraded     INTEGER NOT NULL DEFAULT 0   -- 1: the circuit breaker made it plain text
) STRICT;
CREATE INDEX outbox_lane ON outbox (channel, target, id) WHERE state = 'queued';
CREATE INDEX outbox_by_text ON outbox (target, text) WHERE extras ->> 'compares_text';
CREATE INDEX outbox_receipts ON outbox (json_extract(result, '$.receipt'))
    WHERE json_extract(result, '$.receipt') NOTNULL;
CREATE INDEX outbox_merged ON outbox (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX outbox_held ON outbox (channel, target) WHERE state = 'held';
CREATE INDEX outbox_paused ON outbox (channel, target, id) WHERE hold = 'pause';
CREATE INDEX outbox_by_person ON outbox (person, origin_chat, to_group)
    WHERE state = 'queued' AND person IS NOT NULL;
CREATE INDEX outbox_by_state ON outbox (state, expires_ms);
CREATE INDEX outbox_by_message ON outbox (inbox_seq) WHERE inbox_seq IS NOT NULL;

-- A POST /v1/messages: the rows first_id..=last_id, one for each recipient.
CREATE TABLE send_request (
    first_id        INTEGER PRIMARY KEY,
    last_id         INTEGER NOT NULL,
    idempotency_key TEXT UNIQUE,
    digest          INTEGER NOT NULL  -- of the request, to notice a key reused for another
) STRICT;

-- The pause switches that are on.
CREATE TABLE pause (scope TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (scope, name))
    STRICT, WITHOUT ROWID;

CREATE TABLE kf_account (
    open_kfid     TEXT PRIMARY KEY,
    cursor        TEXT,
    backlog_s     INTEGER,                     -- until the first pull ends: older messages get no answer
    notifications INTEGER NOT NULL DEFAULT 1,  -- callbacks so far that said "there is something to pull"
    handled       INTEGER NOT NULL DEFAULT 0,  -- how many of them a finished pull covers
    token         TEXT,                        -- from the latest notification
    token_ms      INTEGER NOT NULL DEFAULT 0,
    entry_link    TEXT,
    position      INTEGER                      -- its place among the served accounts; NULL: not served
) STRICT, WITHOUT ROWID;

-- One visitor of one account: what we may still send them, and who has their session.
CREATE TABLE kf_visitor (
    external_userid TEXT NOT NULL,
    open_kfid       TEXT NOT NULL,
    wrote_ms        INTEGER NOT NULL,  -- WeCom allows five sends in the 48 hours after this
    sends           INTEGER NOT NULL,
    released        TEXT NOT NULL,     -- JSON list of the held sends that their writing last released
    released_ms     INTEGER NOT NULL,
    session         TEXT NOT NULL DEFAULT 'bot',  -- bot, queued or servicer
    session_ms      INTEGER NOT NULL DEFAULT 0,   -- since when
    bot_from_seq    INTEGER NOT NULL DEFAULT 0,   -- earlier messages were not meant for the bot
    unchecked_seq   INTEGER,                      -- messages from here on wait until WeCom tells the state
    lapsed          INTEGER NOT NULL DEFAULT 0,   -- 1: WeCom says that the bot has it; a pull must confirm
    transfer_id     INTEGER,                      -- the send that hands the session over
    hint_due_ms     INTEGER,                      -- when to tell them how to reach a person
    hinted_ms       INTEGER NOT NULL DEFAULT 0,
    unanswered_ms   INTEGER,                      -- a message of theirs grew too old to answer
    PRIMARY KEY (external_userid, open_kfid)
) STRICT, WITHOUT ROWID;
CREATE INDEX kf_visitor_unchecked ON kf_visitor (open_kfid) WHERE unchecked_seq IS NOT NULL;
CREATE INDEX kf_visitor_hints ON kf_visitor (hint_due_ms) WHERE hint_due_ms IS NOT NULL;
CREATE INDEX kf_visitor_queued ON kf_visitor (session_ms) WHERE session = 'queued';
CREATE INDEX kf_visitor_unanswered ON kf_visitor (unanswered_ms) WHERE unanswered_ms IS NOT NULL;

-------------------------------------------------------------------------------- Administration

-- Who did what through the admin listener. A row is written before its action begins.
CREATE TABLE audit (
    id      INTEGER PRIMARY KEY,
    at_ms   INTEGER NOT NULL,
    actor   TEXT NOT NULL,  -- the token's name; '' for someone who had none
    address TEXT NOT NULL,
    action  TEXT NOT NULL,
    subject TEXT NOT NULL,  -- '' also once the customer that it named is erased
    phones  INTEGER NOT NULL,  -- 1: whole phone numbers were asked for
    status  INTEGER         -- HTTP; NULL: its end was never seen
) STRICT;
