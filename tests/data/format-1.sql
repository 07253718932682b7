-- Written by the released program: see tests/appliance/upgrade/format_1.rs. Do not edit.
-- Killed at Unix millisecond 1799093632739
BEGIN;
PRAGMA application_id = 1464026436;
PRAGMA user_version = 1;
CREATE TABLE setting (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;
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
CREATE VIRTUAL TABLE customer_search USING fts5 (words, external_userid UNINDEXED, columnsize = 0);
CREATE VIRTUAL TABLE customer_word USING fts5vocab (customer_search, instance);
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
CREATE TABLE t_wecom_group_member (
    chat_id         TEXT NOT NULL,
    external_userid TEXT NOT NULL,     -- an employee's userid where kind is 'staff'
    kind            TEXT NOT NULL,     -- staff or external
    join_scene      INTEGER NOT NULL,  -- 1 invited, 2 by link, 3 by QR code; events tell only 1 from 3
    name            TEXT NOT NULL,     -- '' until the group is next pulled
    PRIMARY KEY (chat_id, external_userid)
) STRICT, WITHOUT ROWID;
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
CREATE TABLE known_staff (userid TEXT PRIMARY KEY COLLATE NOCASE) STRICT, WITHOUT ROWID;
CREATE TABLE refetch_mark (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT,
    kind      TEXT NOT NULL,      -- customer, group or tags
    subject   TEXT NOT NULL,
    aspect    TEXT NOT NULL,      -- what about it changed: a salesperson, a tag, "owner"; '' for anything
    doubt     INTEGER NOT NULL,   -- 1: answers that depend on it wait
    urgency   INTEGER NOT NULL,   -- 0 a message waits, 1 an event came, 2 a reconcile asks
    due_ms    INTEGER NOT NULL,   -- fixed by the first touch
    settle_ms INTEGER NOT NULL,   -- only a pull begun at or after this is believed
    attempts  INTEGER NOT NULL DEFAULT 0,
    for_reconcile INTEGER NOT NULL,  -- 1: the run is not over until this has been fetched
    UNIQUE (kind, subject, aspect)
) STRICT;
CREATE INDEX refetch_mark_for_reconcile ON refetch_mark (for_reconcile) WHERE for_reconcile;
CREATE INDEX refetch_mark_due ON refetch_mark (kind, urgency, due_ms);
CREATE TABLE refetched (kind TEXT NOT NULL, subject TEXT NOT NULL, PRIMARY KEY (kind, subject))
    STRICT, WITHOUT ROWID;
CREATE TABLE sync_run (
    id          INTEGER PRIMARY KEY,
    started_ms  INTEGER NOT NULL,
    finished_ms INTEGER,
    report      TEXT NOT NULL  -- JSON: progress, drift, and what could not be read
) STRICT;
CREATE TABLE sync_task (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    task     TEXT NOT NULL,  -- JSON
    due_ms   INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE sync_seen (hashes BLOB NOT NULL) STRICT;
CREATE TABLE sync_overtaken (hash INTEGER PRIMARY KEY) STRICT;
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
CREATE TABLE erased (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE TABLE org_state (state TEXT NOT NULL, report TEXT) STRICT;
CREATE TABLE org_staff (
    id            INTEGER PRIMARY KEY,
    userid        TEXT NOT NULL UNIQUE COLLATE NOCASE,
    name          TEXT NOT NULL,
    status        TEXT NOT NULL,              -- see Account in src/model/org.rs
    deleted       INTEGER NOT NULL,
    departments   TEXT NOT NULL,              -- JSON list, sorted
    leads         TEXT NOT NULL,              -- those of them that they lead
    former_userid TEXT,
    is_org_dirty  INTEGER NOT NULL,           -- 0, or the number of the latest mark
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
CREATE TABLE waiting (seq INTEGER PRIMARY KEY) STRICT;
CREATE TABLE decision (
    seq         INTEGER PRIMARY KEY,
    message_key INTEGER NOT NULL,  -- finds a repeat that has left the in-memory window of ids
    sender      TEXT NOT NULL,
    trail       TEXT NOT NULL,     -- JSON
    decided_ms  INTEGER NOT NULL
) STRICT;
CREATE INDEX decision_by_key ON decision (message_key);
CREATE INDEX decision_by_sender ON decision (sender);
CREATE TABLE stray_callback (
    id INTEGER PRIMARY KEY, receiver TEXT NOT NULL, body TEXT NOT NULL, received_ms INTEGER NOT NULL
) STRICT;
CREATE TABLE cooldown (
    conversation INTEGER NOT NULL, rule TEXT NOT NULL, until_ms INTEGER NOT NULL,
    PRIMARY KEY (conversation, rule)
) STRICT, WITHOUT ROWID;
CREATE INDEX cooldown_ends ON cooldown (until_ms);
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
CREATE TABLE outbox (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    channel      TEXT NOT NULL,
    target       TEXT NOT NULL,
    to_group     INTEGER NOT NULL,
    mentions     TEXT NOT NULL,               -- JSON list
    text         TEXT NOT NULL,
    rich         TEXT,                        -- JSON; NULL: plain text
    extras       TEXT NOT NULL,               -- JSON
    guard        TEXT,                        -- JSON: what must still hold when it is claimed
    inbox_seq    INTEGER,                     -- this and the next three: what caused it
    rule         TEXT,
    origin_chat  TEXT,
    person       TEXT,
    created_ms   INTEGER NOT NULL,
    expires_ms   INTEGER NOT NULL,
    state        TEXT NOT NULL,               -- see SendState in src/model/parcel.rs
    hold         TEXT,                        -- why it is held
    carrier      INTEGER,                     -- the row that a merged one leaves in
    parts_sent   INTEGER NOT NULL DEFAULT 0,  -- of a text too long for one message
    attempts     INTEGER NOT NULL DEFAULT 0,  -- at the current part
    first_try_ms INTEGER,                     -- once set, the body never changes
    maybe_sent   INTEGER NOT NULL DEFAULT 0,  -- an attempt at the current part may have arrived
    due_ms       INTEGER NOT NULL,
    finished_ms  INTEGER,
    detail       TEXT,                        -- the last error, or why it ended
    result       TEXT,                        -- JSON from the receiver
    reissues     INTEGER NOT NULL DEFAULT 0,  -- resends after a failure, each under an id of its own
    degraded     INTEGER NOT NULL DEFAULT 0   -- 1: the breaker has it go as plain text
) STRICT;
CREATE INDEX outbox_lane ON outbox (channel, target, id) WHERE state = 'queued';
CREATE INDEX outbox_twins ON outbox (target, text) WHERE channel = 'app';
CREATE INDEX outbox_receipts ON outbox (json_extract(result, '$.receipt'))
    WHERE json_extract(result, '$.receipt') NOTNULL;
CREATE INDEX outbox_riders ON outbox (carrier) WHERE carrier IS NOT NULL;
CREATE INDEX outbox_held ON outbox (channel, target) WHERE state = 'held';
CREATE INDEX outbox_by_state ON outbox (state, expires_ms);
CREATE INDEX outbox_by_message ON outbox (inbox_seq) WHERE inbox_seq IS NOT NULL;
CREATE TABLE send_request (
    first_id        INTEGER PRIMARY KEY,
    last_id         INTEGER NOT NULL,
    idempotency_key TEXT UNIQUE,
    digest          INTEGER NOT NULL  -- of the request, to notice a key reused for another
) STRICT;
CREATE TABLE pause (scope TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (scope, name))
    STRICT, WITHOUT ROWID;
CREATE TABLE kf_account (
    open_kfid  TEXT PRIMARY KEY,
    cursor     TEXT,
    backlog_s  INTEGER,                     -- until the first pull ends: older messages get no answer
    rings      INTEGER NOT NULL DEFAULT 1,  -- doorbells so far
    answered   INTEGER NOT NULL DEFAULT 0,  -- how many of them a finished pull covers
    token      TEXT,
    token_ms   INTEGER NOT NULL DEFAULT 0,
    entry_link TEXT
) STRICT, WITHOUT ROWID;
CREATE TABLE kf_visitor (
    external_userid TEXT NOT NULL,
    open_kfid       TEXT NOT NULL,
    wrote_ms        INTEGER NOT NULL,
    sends           INTEGER NOT NULL,
    released        TEXT NOT NULL,     -- JSON list of the held sends that their writing last released
    released_ms     INTEGER NOT NULL,
    PRIMARY KEY (external_userid, open_kfid)
) STRICT, WITHOUT ROWID;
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
INSERT INTO customer_search (customer_search, rank) VALUES ('secure-delete', 1);
INSERT INTO audit (id, at_ms, actor, address, action, subject, phones, status) VALUES
(1, 1799093632686, 'admin', '127.0.0.1', 'pause_one', 'channel/app', 0, 204);
INSERT INTO conversation (id, sender, state, until_ms) VALUES
(-5452439783214574184, 'wmHuman', '{"dialogue":null,"misses":0,"handed_over":true}', 1799095429067),
(-208184724479621313, 'wmQueued', '{"dialogue":null,"misses":0,"handed_over":true}', 1799095429022),
(7917559893068821168, 'wmOpen', '{"dialogue":{"name":"cancel","rule":"cancel","condition":{"relation":"friend","tags":[],"vip":null,"attributes":{}},"phase":"waiting_for_input","slots":{}},"misses":0,"handed_over":false}', 1799093929090),
(8165170703996337898, 'wmCall', '{"dialogue":{"name":"cancel","rule":"cancel","condition":{"relation":"friend","tags":[],"vip":null,"attributes":{}},"phase":"processing","slots":{"order":"A1"}},"misses":0,"handed_over":false}', 1799094292721),
(9152048100082779509, 'wmVisitor', '{"dialogue":{"name":"cancel","rule":"cancel","condition":{"relation":"friend","tags":[],"vip":null,"attributes":{}},"phase":"waiting_for_input","slots":{}},"misses":0,"handed_over":false}', 1799093929022);
INSERT INTO cooldown (conversation, rule, until_ms) VALUES
(9152048100082779509, 'cancel', 1799093689019),
(5742797997649771016, 'tea', 1799093689030),
(7917559893068821168, 'cancel', 1799093689085),
(8165170703996337898, 'cancel', 1799093689101),
(3045979548031400940, 'later', 1799093689153),
(-7264468328841508528, 'gold', 1799093689165),
(9152048100082779509, 'hours', 1799097229018),
(-7264468328841508528, 'hours', 1799097229185),
(5648614032143839404, 'hours', 1799097229188);
INSERT INTO corp_tag (tag_id, group_id, path, deleted) VALUES
('etGold', 'etLevels', '等级/金卡', 0);
INSERT INTO customer_search (words, external_userid, rowid) VALUES
('Call  ', 'wmCall', 1),
('Code  ', 'wmCode', 2),
('Held  ', 'wmHeld', 3),
('Human  ', 'wmHuman', 4),
('Late  ', 'wmLate', 5),
('Once  ', 'wmOnce', 6),
('One  ', 'wmOne', 7),
('Open  ', 'wmOpen', 8),
('Queued  ', 'wmQueued', 9),
('Two  ', 'wmTwo', 10),
('Visitor  ', 'wmVisitor', 11);
INSERT INTO decision (seq, message_key, sender, trail, decided_ms) VALUES
(1, -2359786738912372358, 'wmVisitor', '{"outcome":"answered","rule":"hours","matched":"keyword hours","ocr_text":null,"relation":"friend","owner":null,"tags":[],"vip_level":0,"case":1,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093629022),
(2, 3444123240414432434, 'wmVisitor', '{"outcome":"answered","rule":"cancel","matched":"keyword cancel","ocr_text":null,"relation":"friend","owner":null,"tags":[],"vip_level":0,"case":1,"passed_over":[],"dialogue":"waiting_for_input","slots":{},"error":null}', 1799093629022),
(3, -2012328630210160242, 'wmQueued', '{"outcome":"answered","rule":null,"matched":"handover","ocr_text":null,"relation":"friend","owner":null,"tags":[],"vip_level":0,"case":null,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093629022),
(4, -8609583469181234783, 'wmCode', '{"outcome":"answered","rule":"tea","matched":"keyword tea","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":1,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093629035),
(5, -629504708671665098, 'wmHuman', '{"outcome":"answered","rule":null,"matched":"handover","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":null,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093629067),
(6, 5381666194967472223, 'wmOpen', '{"outcome":"answered","rule":"cancel","matched":"keyword cancel","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":1,"passed_over":[],"dialogue":"waiting_for_input","slots":{},"error":null}', 1799093629090),
(7, -7846752083468818362, 'wmCall', '{"outcome":"answered","rule":"cancel","matched":"keyword cancel","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":1,"passed_over":[],"dialogue":"waiting_for_input","slots":{},"error":null}', 1799093629105),
(8, -8323822282399039473, 'wmCall', '{"outcome":"answered","rule":"cancel","matched":"dialogue cancel","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":null,"passed_over":[],"dialogue":"waiting_for_confirmation","slots":{"order":"A1"},"error":null}', 1799093629134),
(9, 491665664919876683, 'wmHeld', '{"outcome":"answered","rule":"later","matched":"keyword later","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":1,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093629157),
(10, -7788054242377461583, 'wmOne', '{"outcome":"answered","rule":"gold","matched":"keyword gold","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":2,"passed_over":["tags"],"dialogue":null,"slots":{},"error":null}', 1799093629173),
(11, -8193549739989962686, 'wmOne', '{"outcome":"answered","rule":"hours","matched":"keyword hours","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":1,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093629188),
(12, 7384718587481614681, 'wmTwo', '{"outcome":"answered","rule":"hours","matched":"keyword hours","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":1,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093629197),
(13, -5380176494652265874, 'wmLate', '{"outcome":"waiting","rule":"gold","matched":"keyword gold","ocr_text":null,"relation":"pending","owner":"lin","tags":[],"vip_level":0,"case":null,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093632705),
(14, -6906642020057325481, 'wmOnce', '{"outcome":"answered","rule":"once","matched":"keyword once","ocr_text":null,"relation":"friend","owner":"lin","tags":["etGold"],"vip_level":0,"case":1,"passed_over":[],"dialogue":null,"slots":{},"error":null}', 1799093632717),
(15, 8337133211455954726, 'wmCall', '{"outcome":"answered","rule":"cancel","matched":"dialogue cancel","ocr_text":null,"relation":"friend","owner":"lin","tags":[],"vip_level":0,"case":null,"passed_over":[],"dialogue":"processing","slots":{"order":"A1"},"error":null}', 1799093632721);
INSERT INTO inbox (seq, channel, message_id, chat_id, sender, kind, text, extras, received_ms, expires_ms) VALUES
(1, 'kf', 'kf-8797822bdf007245', NULL, 'wmVisitor', 'text', 'hours', '{"account":"wkSandbox01"}', 1799093629018, 1799094229000),
(2, 'kf', 'kf-abf121c3d8a5d144', NULL, 'wmVisitor', 'text', 'cancel', '{"account":"wkSandbox01"}', 1799093629019, 1799094229001),
(3, 'kf', 'kf-c50177b39030d978', NULL, 'wmQueued', 'text', '转人工', '{"account":"wkSandbox01"}', 1799093629019, 1799094229001),
(4, 'main', 'm-1', 'wrSale', 'wmCode', 'text', 'tea', NULL, 1799093629030, 1799094229001),
(5, 'main', 'm-2', 'wrSale', 'wmHuman', 'text', '转人工', NULL, 1799093629065, 1799094229000),
(6, 'main', 'm-3', 'wrSale', 'wmOpen', 'text', 'cancel', NULL, 1799093629085, 1799094229000),
(7, 'main', 'm-4', 'wrSale', 'wmCall', 'text', 'cancel', NULL, 1799093629101, 1799094229000),
(8, 'main', 'm-5', 'wrSale', 'wmCall', 'text', 'A1', NULL, 1799093629129, 1799094229000),
(9, 'main', 'm-6', 'wrSale', 'wmHeld', 'text', 'later', NULL, 1799093629153, 1799094229000),
(10, 'main', 'm-7', 'wrSale', 'wmOne', 'text', 'gold', NULL, 1799093629165, 1799094229000),
(11, 'main', 'm-8', 'wrSale', 'wmOne', 'text', 'hours', NULL, 1799093629185, 1799094229000),
(12, 'main', 'm-9', 'wrSale', 'wmTwo', 'text', 'hours', NULL, 1799093629188, 1799094229000),
(13, 'main', 'm-10', 'wrSale', 'wmLate', 'text', 'gold', NULL, 1799093632702, 1799094232000),
(14, 'main', 'm-11', 'wrSale', 'wmOnce', 'text', 'once', NULL, 1799093632713, 1799094232000),
(15, 'main', 'm-12', 'wrSale', 'wmCall', 'text', '确认', NULL, 1799093632717, 1799094232000);
INSERT INTO kf_account (open_kfid, cursor, backlog_s, rings, answered, token, token_ms, entry_link) VALUES
('wkSandbox01', 'Mwo', NULL, 4, 4, 'token-db0a000b38482621', 1799093629022, NULL);
INSERT INTO kf_visitor (external_userid, open_kfid, wrote_ms, sends, released, released_ms) VALUES
('wmQueued', 'wkSandbox01', 1799093629001, 1, '[]', 0),
('wmVisitor', 'wkSandbox01', 1799093629001, 2, '[]', 0);
INSERT INTO known_staff (userid) VALUES
('lin'),
('zhou');
INSERT INTO offer_claim (code, offer, customer, claimed_ms, expires_ms, redeemed_ms) VALUES
('STB8EWYFY35QM84U', 'tea', 'wmCode', 1799093629035, NULL, NULL);
INSERT INTO offer_tally (offer, claimed, redeemed) VALUES
('tea', 1, 0);
INSERT INTO org_department (id, parent, name, hidden) VALUES
(1, 0, '沙盒公司', 0),
(2, 1, 'East', 0);
INSERT INTO org_signal (seq, kind, subject, hints, first_ms, last_ms, callbacks) VALUES
(2, 'person', 'lin', '{"deleted":false,"status_changed":false,"departments":[2],"new_userid":null}', 1799093632729, 1799093632729, 1);
INSERT INTO org_staff (id, userid, name, status, deleted, departments, leads, former_userid, is_org_dirty, version, permissions) VALUES
(1, 'lin', '林', 'active', 0, '[1]', '[]', NULL, 0, 0, '[]'),
(2, 'zhou', '周', 'active', 0, '[2]', '[]', NULL, 0, 1799093628948001, '["east"]');
INSERT INTO org_state (state, report) VALUES
('{"surveys_asked":1,"surveys_done":1,"ready":true,"sees_part":false,"restored":false,"landing":false,"chart_version":2,"tags_complete":true,"policy":9150773219549867637,"sweep":null,"last_mark":5,"last_version":1799093628948001,"push":{"receiver":15998247009856545378,"cursor":1799093628948001}}', '{"started_ms":1799093628953,"finished_ms":1799093628982,"calls":5,"staff":{"added":2,"changed":0,"removed":0},"departments":{"added":2,"changed":0,"removed":0},"tags":{"added":0,"changed":0,"removed":0},"problems":[],"interrupted":false,"mass_removal":false}');
INSERT INTO org_storm (id, callbacks, signals, calls, people_changed, first_signal_ms, due_ms, settled_ms) VALUES
(1, 1, 1, 1, 1, 1799093629662, 1799093632662, 1799093632680);
INSERT INTO outbox (id, channel, target, to_group, mentions, text, rich, extras, guard, inbox_seq, rule, origin_chat, person, created_ms, expires_ms, state, hold, carrier, parts_sent, attempts, first_try_ms, maybe_sent, due_ms, finished_ms, detail, result, reissues, degraded) VALUES
(1799093628948001, 'kf', 'wmVisitor', 0, '[]', 'nine to five', NULL, '{"account":"wkSandbox01"}', NULL, 1, 'hours', NULL, 'wmVisitor', 1799093629018, 1799094229000, 'sent', NULL, NULL, 0, 1, 1799093629029, 0, 1799093629029, 1799093629053, NULL, NULL, 0, 0),
(1799093628948002, 'kf', 'wmVisitor', 0, '[]', 'which order?', NULL, '{"account":"wkSandbox01"}', NULL, 2, 'cancel', NULL, 'wmVisitor', 1799093629019, 1799094229001, 'sent', NULL, NULL, 0, 1, 1799093629053, 0, 1799093629053, 1799093629058, NULL, NULL, 0, 0),
(1799093628948003, 'kf', 'wmQueued', 0, '[]', 'a person will come', NULL, '{"account":"wkSandbox01"}', NULL, 3, NULL, NULL, 'wmQueued', 1799093629019, 1799094229001, 'sent', NULL, NULL, 0, 1, 1799093629029, 0, 1799093629029, 1799093629053, NULL, NULL, 0, 0),
(1799093628948004, 'app', 'lin', 0, '[]', 'please take over', NULL, '{}', NULL, 3, NULL, NULL, 'wmQueued', 1799093629019, 1799094229001, 'sent', NULL, NULL, 0, 1, 1799093629029, 0, 1799093629029, 1799093629041, NULL, '{"msgid":"msg-ef6211827972b8fd"}', 0, 0),
(1799093628948005, 'kf', 'wmQueued', 0, '[]', '', '{"transfer":{"servicer":null}}', '{"account":"wkSandbox01"}', NULL, 3, NULL, NULL, 'wmQueued', 1799093629019, 1799094229001, 'sent', NULL, NULL, 0, 1, 1799093629053, 0, 1799093629053, 1799093629058, NULL, NULL, 0, 0),
(1799093628948006, 'main', 'wmCode', 0, '[]', 'STB8EWYFY35QM84U', NULL, '{}', '{"speaker":{"id":"wmCode","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 4, 'tea', 'wrSale', 'wmCode', 1799093629030, 1799094229001, 'sent', NULL, NULL, 0, 1, 1799093629053, 0, 1799093629053, 1799093629058, NULL, NULL, 0, 0),
(1799093628948007, 'main', 'wrSale', 1, '["wmHuman"]', 'a person will come', NULL, '{}', '{"speaker":{"id":"wmHuman","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 5, NULL, 'wrSale', 'wmHuman', 1799093629065, 1799094229000, 'sent', NULL, NULL, 0, 1, 1799093629072, 0, 1799093629072, 1799093629076, NULL, NULL, 0, 0),
(1799093628948008, 'app', 'lin', 0, '[]', 'please take over', NULL, '{}', NULL, 5, NULL, 'wrSale', 'wmHuman', 1799093629065, 1799094229000, 'sent', NULL, NULL, 0, 1, 1799093629072, 0, 1799093629072, 1799093629075, NULL, '{"msgid":"msg-6c6680383d2b28da"}', 0, 0),
(1799093628948009, 'main', 'wrSale', 1, '["wmOpen"]', 'which order?', NULL, '{}', '{"speaker":{"id":"wmOpen","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 6, 'cancel', 'wrSale', 'wmOpen', 1799093629085, 1799094229000, 'sent', NULL, NULL, 0, 1, 1799093629091, 0, 1799093629091, 1799093629097, NULL, NULL, 0, 0),
(1799093628948010, 'main', 'wrSale', 1, '["wmCall"]', 'which order?', NULL, '{}', '{"speaker":{"id":"wmCall","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 7, 'cancel', 'wrSale', 'wmCall', 1799093629101, 1799094229000, 'sent', NULL, NULL, 0, 1, 1799093629109, 0, 1799093629109, 1799093629118, NULL, NULL, 0, 0),
(1799093628948011, 'main', 'wrSale', 1, '["wmCall"]', 'cancel A1?', NULL, '{}', '{"speaker":{"id":"wmCall","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 8, 'cancel', 'wrSale', 'wmCall', 1799093629129, 1799094229000, 'sent', NULL, NULL, 0, 1, 1799093629137, 0, 1799093629137, 1799093629145, NULL, NULL, 0, 0),
(1799093628948012, 'kf', 'wmHeld', 0, '[]', 'kept for you', NULL, '{}', '{"speaker":{"id":"wmHeld","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 9, 'later', 'wrSale', 'wmHeld', 1799093629153, 1799266429157, 'held', 'visitor', NULL, 0, 0, NULL, 0, 0, NULL, NULL, NULL, 0, 0),
(1799093628948013, 'main', 'wrSale', 1, '["wmOne"]', 'list price', NULL, '{}', '{"speaker":{"id":"wmOne","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 10, 'gold', 'wrSale', 'wmOne', 1799093629165, 1799094229000, 'sent', NULL, NULL, 0, 2, 1799093629176, 0, 1799093629649, 1799093629655, NULL, NULL, 0, 0),
(1799093628948014, 'main', 'wrSale', 1, '["wmOne","wmTwo"]', 'nine to five', NULL, '{}', '{"speaker":{"id":"wmOne","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 11, 'hours', 'wrSale', 'wmOne', 1799093629185, 1799094229000, 'queued', NULL, NULL, 0, 3, 1799093629655, 0, 1799093632846, NULL, 'HTTP 503', NULL, 0, 0),
(1799093628948015, 'main', 'wrSale', 1, '["wmTwo"]', 'nine to five', NULL, '{}', '{"speaker":{"id":"wmTwo","place":{"group":"wrSale"}},"condition":{"relation":null,"tags":[],"vip":null,"attributes":{}}}', 12, 'hours', 'wrSale', 'wmTwo', 1799093629188, 1799094229000, 'merged', NULL, 1799093628948014, 0, 0, NULL, 0, 0, 1799093629655, NULL, NULL, 0, 0),
(1799093628948016, 'call', 'org:permissions', 0, '[]', '', '{"call":{"url":"@SHOP@/permissions","body":{"changes":[{"permissions":["east"],"userid":"zhou","version":1799093628948001}],"type":"permissions"},"then":null}}', '{}', NULL, NULL, NULL, NULL, NULL, 1799093632681, 1801685632681, 'queued', NULL, NULL, 0, 1, 1799093632685, 0, 1799093633111, NULL, 'HTTP 503', NULL, 0, 0),
(1799093628948017, 'app', 'zhou', 0, '[]', 'stock is in', NULL, '{}', NULL, NULL, NULL, NULL, NULL, 1799093632693, 1799094232692, 'held', 'pause', NULL, 0, 0, NULL, 0, 0, NULL, NULL, NULL, 0, 0),
(1799093628948018, 'main', 'wrSale', 1, '["wmOnce"]', 'spent', NULL, '{}', '{"speaker":{"id":"wmOnce","place":{"group":"wrSale"}},"condition":{"relation":"friend","tags":[],"vip":null,"attributes":{}}}', 14, 'once', 'wrSale', 'wmOnce', 1799093632713, 1799094232000, 'queued', NULL, NULL, 0, 0, NULL, 0, 0, NULL, NULL, NULL, 0, 0),
(1799093628948019, 'tag', 'wmOnce', 0, '[]', '', '{"tag":{"sales":"lin","add":[],"remove":["etGold"]}}', '{}', '{"speaker":{"id":"wmOnce","place":{"group":"wrSale"}},"condition":{"relation":"friend","tags":[],"vip":null,"attributes":{}}}', 14, 'once', 'wrSale', 'wmOnce', 1799093632713, 1799094232000, 'queued', NULL, NULL, 0, 1, 1799093632718, 0, 1799093633189, NULL, 'WeCom error -1', NULL, 0, 0),
(1799093628948020, 'call', '2a0a53091555bc47', 0, '[]', '', '{"call":{"url":"@SHOP@","body":{"channel":"main","chat_id":"wrSale","dialogue":"cancel","rule":"cancel","sender":"wmCall","slots":{"order":"A1"},"text":"确认","unverified_sender":null},"then":{"channel":"main","id":"m-12","chat":"wrSale","sender":"wmCall","kind":"call_result","text":"","extras":{"continuation":{"rule":"cancel","dialogue":"cancel","condition":{"relation":"friend","tags":[],"vip":null,"attributes":{}},"slots":{"order":"A1"},"done":"cancelled {{ slots.order }}","failed":null,"privately":false,"public_call":false,"unknown":null,"ending":"succeeded"}},"received_ms":1799093632721,"expires_ms":1799094232721}}}', '{}', '{"speaker":{"id":"wmCall","place":{"group":"wrSale"}},"condition":{"relation":"friend","tags":[],"vip":null,"attributes":{}}}', 15, 'cancel', 'wrSale', 'wmCall', 1799093632717, 1799093692721, 'queued', NULL, NULL, 0, 1, 1799093632723, 0, 1799093633122, NULL, 'HTTP 503', NULL, 0, 0);
INSERT INTO pause (scope, name) VALUES
('channel', 'app');
INSERT INTO refetch_mark (seq, kind, subject, aspect, doubt, urgency, due_ms, settle_ms, attempts, for_reconcile) VALUES
(3, 'customer', 'wmLate', 'lin', 1, 0, 1799093635697, 1799093635697, 0, 0);
INSERT INTO send_request (first_id, last_id, idempotency_key, digest) VALUES
(1799093628948017, 1799093628948017, 'k', -6860549241505359746);
INSERT INTO setting (name, value) VALUES
('corp_id', 'ww5a4db0c5a4db0c01'),
('imported', 1799093629002),
('inbox_cursor', 15),
('vip_basis', 4053494098066405597);
INSERT INTO sync_run (id, started_ms, finished_ms, report) VALUES
(1, 1799093628963, 1799093629002, '{"first_import":true,"calls":6,"staff":2,"staff_done":2,"relations_before":0,"relations_listed":11,"relations":{"added":11,"changed":0,"removed":0},"groups":{"added":1,"changed":0,"removed":0},"tags_changed":1,"unread":0,"problems":[],"unread_staff":[],"last_error":null,"interrupted":false,"mass_removal":false}');
INSERT INTO t_wecom_customer (sales_userid, external_userid, name, remark, tags, vip_level, phone, unionid, added_s, unfollowed, search_id) VALUES
('lin', 'wmCall', 'Call', '', '[]', 0, '[]', NULL, 1799093628, 0, 1),
('lin', 'wmCode', 'Code', '', '[]', 0, '[]', NULL, 1799093628, 0, 2),
('lin', 'wmHeld', 'Held', '', '[]', 0, '[]', NULL, 1799093628, 0, 3),
('lin', 'wmHuman', 'Human', '', '[]', 0, '[]', NULL, 1799093628, 0, 4),
('lin', 'wmLate', 'Late', '', '[]', 0, '[]', NULL, 1799093628, 0, 5),
('lin', 'wmOnce', 'Once', '', '["etGold"]', 0, '[]', NULL, 1799093628, 0, 6),
('lin', 'wmOne', 'One', '', '[]', 0, '[]', NULL, 1799093628, 0, 7),
('lin', 'wmOpen', 'Open', '', '[]', 0, '[]', NULL, 1799093628, 0, 8),
('lin', 'wmQueued', 'Queued', '', '[]', 0, '[]', NULL, 1799093628, 0, 9),
('lin', 'wmTwo', 'Two', '', '[]', 0, '[]', NULL, 1799093628, 0, 10),
('lin', 'wmVisitor', 'Visitor', '', '[]', 0, '[]', NULL, 1799093628, 0, 11);
INSERT INTO t_wecom_group (chat_id, name, owner, status, member_version, member_count, changed_ms) VALUES
('wrSale', '秋茶', 'lin', 'active', 'dd3e252b8cf7b5611af76395c66448cd', 12, 1799093628999);
INSERT INTO t_wecom_group_member (chat_id, external_userid, kind, join_scene, name) VALUES
('wrSale', 'lin', 'staff', 1, '林'),
('wrSale', 'wmCall', 'external', 1, 'Call'),
('wrSale', 'wmCode', 'external', 1, 'Code'),
('wrSale', 'wmHeld', 'external', 1, 'Held'),
('wrSale', 'wmHuman', 'external', 1, 'Human'),
('wrSale', 'wmLate', 'external', 1, 'Late'),
('wrSale', 'wmOnce', 'external', 1, 'Once'),
('wrSale', 'wmOne', 'external', 1, 'One'),
('wrSale', 'wmOpen', 'external', 1, 'Open'),
('wrSale', 'wmQueued', 'external', 1, 'Queued'),
('wrSale', 'wmTwo', 'external', 1, 'Two'),
('wrSale', 'wmVisitor', 'external', 1, 'Visitor');
INSERT INTO waiting (seq) VALUES
(13);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence (name, seq) VALUES
('outbox', 1799093628948020),
('sync_task', 4),
('refetch_mark', 3),
('org_signal', 2);
COMMIT;
