-- From format 1 to format 2. schema.sql explains the new tables and columns.

CREATE TABLE recalled (message_key INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL) STRICT;

CREATE TABLE offer_end (offer TEXT PRIMARY KEY, ends_ms INTEGER) STRICT, WITHOUT ROWID;

CREATE TABLE spent_tag (
    external_userid TEXT NOT NULL,
    sales_userid    TEXT NOT NULL COLLATE NOCASE,
    tag_id          TEXT NOT NULL,
    ended_ms        INTEGER,
    removed         INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (external_userid, sales_userid, tag_id)
) STRICT, WITHOUT ROWID;
-- Removals that have yet to reach WeCom.
INSERT OR IGNORE INTO spent_tag (external_userid, sales_userid, tag_id)
    SELECT target, rich ->> '$.tag.sales', tag.value FROM outbox, json_each(rich, '$.tag.remove') AS tag
    WHERE state IN ('queued', 'sending', 'held') AND channel = 'tag';

DROP INDEX outbox_riders;
ALTER TABLE outbox RENAME COLUMN carrier TO merged_into;
CREATE INDEX outbox_merged ON outbox (merged_into) WHERE merged_into IS NOT NULL;

DROP INDEX outbox_twins;
UPDATE outbox SET extras = json_set(extras, '$.compares_text', json('true'))
    WHERE channel = 'app' AND first_try_ms IS NOT NULL;
CREATE INDEX outbox_by_text ON outbox (target, text) WHERE extras ->> 'compares_text';
CREATE INDEX outbox_paused ON outbox (channel, target, id) WHERE hold = 'pause';
CREATE INDEX outbox_by_person ON outbox (person, origin_chat, to_group)
    WHERE state = 'queued' AND person IS NOT NULL;

ALTER TABLE kf_account RENAME COLUMN rings TO notifications;
ALTER TABLE kf_account RENAME COLUMN answered TO handled;
ALTER TABLE kf_account ADD COLUMN position INTEGER;

ALTER TABLE kf_visitor ADD COLUMN session TEXT NOT NULL DEFAULT 'bot';
ALTER TABLE kf_visitor ADD COLUMN session_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE kf_visitor ADD COLUMN bot_from_seq INTEGER NOT NULL DEFAULT 0;
ALTER TABLE kf_visitor ADD COLUMN unchecked_seq INTEGER;
ALTER TABLE kf_visitor ADD COLUMN lapsed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE kf_visitor ADD COLUMN transfer_id INTEGER;
ALTER TABLE kf_visitor ADD COLUMN hint_due_ms INTEGER;
ALTER TABLE kf_visitor ADD COLUMN hinted_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE kf_visitor ADD COLUMN unanswered_ms INTEGER;
CREATE INDEX kf_visitor_unchecked ON kf_visitor (open_kfid) WHERE unchecked_seq IS NOT NULL;
CREATE INDEX kf_visitor_hints ON kf_visitor (hint_due_ms) WHERE hint_due_ms IS NOT NULL;
CREATE INDEX kf_visitor_queued ON kf_visitor (session_ms) WHERE session = 'queued';
CREATE INDEX kf_visitor_unanswered ON kf_visitor (unanswered_ms) WHERE unanswered_ms IS NOT NULL;
-- Format 1 did not follow sessions. Whoever was transferred is taken to be with a servicer, so
-- WeCom is asked when they next write.
UPDATE kf_visitor
    SET session = iif(transfer.state = 'sent', 'servicer', 'bot'), session_ms = transfer.created_ms,
        transfer_id = transfer.id
    FROM (SELECT max(id) AS id, state, created_ms, target, extras ->> 'account' AS account FROM outbox
          WHERE channel = 'kf' AND rich ->> 'transfer' IS NOT NULL GROUP BY target, account) AS transfer
    WHERE transfer.target = external_userid AND transfer.account = open_kfid;

-- These tables are written only after customer events, so such events do arrive.
INSERT INTO setting (name, value)
    SELECT 'customer_event_seen', 1
    WHERE EXISTS (SELECT 1 FROM follow_event) OR EXISTS (SELECT 1 FROM member_link);
