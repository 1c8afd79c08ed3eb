-- A study that grows. A `key` is a time as one number: microseconds since 1970 for dates, in UTC
-- where the zone is known. Columns that hold keys say so.

-- What the study remembers between runs, as JSON: see `Settings` in machines.py.
CREATE TABLE settings (record TEXT NOT NULL);
INSERT INTO settings VALUES ('{}');

-- Each file or query that has been read. `bookmark` is JSON that says how far.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    bookmark TEXT NOT NULL DEFAULT '{}',
    note TEXT NOT NULL DEFAULT ''
);

-- One life of one unit: see `Machine` in machines.py. `cases.life` holds its id.
CREATE TABLE machines (
    id INTEGER PRIMARY KEY,
    unit,
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    first REAL NOT NULL,
    last REAL NOT NULL,
    judged REAL,
    kept REAL,
    phase INTEGER,
    stride REAL,
    trouble TEXT NOT NULL,
    stretches INTEGER NOT NULL,
    calm REAL,
    unconfirmed INTEGER NOT NULL,
    heard REAL,
    advance REAL,
    run INTEGER NOT NULL,
    delivery INTEGER NOT NULL,
    missed INTEGER NOT NULL,
    retired INTEGER NOT NULL
);
CREATE TABLE origins (
    source INTEGER NOT NULL REFERENCES sources,
    machine INTEGER NOT NULL REFERENCES machines,
    PRIMARY KEY (source, machine)
) WITHOUT ROWID;

-- A machine's first window without an alarm: what its later ones depart from.
CREATE TABLE baselines (machine INTEGER PRIMARY KEY REFERENCES machines, window BLOB NOT NULL);

-- A machine's latest rows, and the model's answer to each of its windows, in blocks from the key
-- `first` to the key `last`: see series.py. They take the place of `courses`, which keeps those of
-- a study of version 2.
CREATE TABLE readings (
    machine INTEGER NOT NULL REFERENCES machines,
    first REAL NOT NULL,
    last REAL NOT NULL,
    rows INTEGER NOT NULL,
    block BLOB NOT NULL
);
CREATE UNIQUE INDEX readings_by_time ON readings (machine, last);
CREATE TABLE verdicts (
    machine INTEGER NOT NULL REFERENCES machines,
    first REAL NOT NULL,
    last REAL NOT NULL,
    rows INTEGER NOT NULL,
    block BLOB NOT NULL
);
CREATE UNIQUE INDEX verdicts_by_time ON verdicts (machine, last);

-- `since`, `until` and `picked` are the keys of `first`, `last` and `time`, and `digest` is that of
-- the picked window. A case of version 2 has no keys until its readings are read again. One that
-- lost all its alarms to corrected readings has the status 'withdrawn'.
ALTER TABLE cases ADD COLUMN since REAL;
ALTER TABLE cases ADD COLUMN until REAL;
ALTER TABLE cases ADD COLUMN picked REAL;
ALTER TABLE cases ADD COLUMN digest INTEGER;
ALTER TABLE cases ADD COLUMN model TEXT NOT NULL DEFAULT '';
UPDATE cases SET
    model = coalesce((SELECT json_extract(record, '$.shape.model') FROM plan), ''),
    digest = (
        SELECT digest FROM alarms
        WHERE case_id = cases.id AND source = cases.source AND position = cases.position
    );
DROP INDEX cases_by_life;
CREATE INDEX cases_by_life ON cases (life, until);
CREATE INDEX cases_without_keys ON cases (CAST(unit AS TEXT)) WHERE until IS NULL;
CREATE INDEX unfinished ON cases (id) WHERE status IN ('pending', 'failed');

-- Whether the edit clears the alarm, or only turns the verdict, as all those of version 2 do.
ALTER TABLE cases ADD COLUMN clears INTEGER NOT NULL DEFAULT 0;

-- What the review's queue shows and filters by, of a case that was explained under constraints.
ALTER TABLE revised ADD COLUMN status TEXT;
ALTER TABLE revised ADD COLUMN remedy TEXT;
ALTER TABLE revised ADD COLUMN sentence TEXT;
ALTER TABLE revised ADD COLUMN channels TEXT;
ALTER TABLE revised ADD COLUMN withheld INTEGER NOT NULL DEFAULT 0;

-- For a detector: the likeliest cause in a few words, its channel, and the whole diagnosis.
ALTER TABLE cases ADD COLUMN cause TEXT;
ALTER TABLE cases ADD COLUMN cause_channel TEXT;
ALTER TABLE records ADD COLUMN diagnosis BLOB;

-- The window of the episode of which the model is surest, and how it departs from the machine's
-- baseline: see departures.py. Groups follow from these patterns, and from the name that an expert
-- gave to the group that a case was in at the time.
CREATE TABLE strongest (
    id INTEGER PRIMARY KEY REFERENCES cases,
    digest INTEGER NOT NULL,
    window BLOB NOT NULL
);
CREATE TABLE patterns (
    id INTEGER PRIMARY KEY REFERENCES cases,
    stale INTEGER NOT NULL DEFAULT 1,
    pattern BLOB
);
CREATE INDEX stale_patterns ON patterns (id) WHERE stale;
INSERT INTO patterns (id) SELECT id FROM cases;
ALTER TABLE cases ADD COLUMN group_name TEXT;

ALTER TABLE alarms ADD COLUMN key REAL;
ALTER TABLE alarms ADD COLUMN lead REAL;
ALTER TABLE alarms ADD COLUMN doubt REAL;
UPDATE alarms SET doubt = (SELECT doubt FROM cases WHERE id = case_id);
CREATE INDEX alarms_without_keys ON alarms (digest) WHERE key IS NULL;
DROP INDEX alarms_by_case;
CREATE INDEX alarms_by_case ON alarms (case_id, key);

-- An alarm that lasted, from the key of its first window to the one at which it had cleared. It may
-- span several cases; `case_id` holds the window at which it began to count, whose key is `raised`.
-- It is `told` once a watch has reported it.
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    machine INTEGER NOT NULL REFERENCES machines,
    case_id INTEGER NOT NULL REFERENCES cases,
    since REAL NOT NULL,
    raised REAL NOT NULL,
    cleared REAL,
    told INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX incidents_by_machine ON incidents (machine, raised);
CREATE INDEX untold ON incidents (id) WHERE NOT told;

-- The outbox. Until a message is `sent` to all receivers, `reached` holds a tag for each that has it.
CREATE TABLE messages (
    id TEXT NOT NULL UNIQUE,
    case_id INTEGER REFERENCES cases,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    written TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    failures INTEGER NOT NULL DEFAULT 0,
    reached TEXT NOT NULL DEFAULT '',
    sent TEXT
);
CREATE INDEX unsent ON messages (sent) WHERE sent IS NULL;
