-- The first released schema. A change to it goes in a new file: 0003_*.sql, and so on.

-- What was asked (JSON), the model's answers to a fixed set of windows, and its file if it is safe.
CREATE TABLE plan (
    record TEXT NOT NULL,
    probes BLOB NOT NULL,
    model_suffix TEXT,
    model BLOB
);
CREATE TABLE reference (id INTEGER PRIMARY KEY, windows BLOB NOT NULL);
CREATE TABLE notes (id INTEGER PRIMARY KEY, note TEXT NOT NULL);

-- The model's answers over a unit's life, thinned, with a row for each file that holds some of it.
CREATE TABLE courses (id INTEGER PRIMARY KEY, life INTEGER NOT NULL, points TEXT NOT NULL);
CREATE INDEX courses_by_life ON courses (life);

-- Rows stay narrow, so that a queue reads few pages. Bulky parts are in `records`.
-- `answer` repeats the latest standing verdict in `answers`. `revision` counts every change to
-- them, so that a page which has not seen the latest one is refused.
CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    unit,
    life INTEGER,
    time,
    first,
    last,
    alarms INTEGER NOT NULL,
    doubt REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    verdict,
    remedy TEXT NOT NULL DEFAULT '',
    answer TEXT NOT NULL DEFAULT 'open',
    revision INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX cases_by_life ON cases (life);
CREATE INDEX queue ON cases (answer, doubt DESC, id);
CREATE INDEX whole_queue ON cases (doubt DESC, id);

CREATE TABLE records (
    id INTEGER PRIMARY KEY REFERENCES cases,
    sentence TEXT,
    confidence REAL,
    changed REAL,
    distance REAL,
    strangeness REAL,
    fault TEXT,
    window BLOB NOT NULL,
    explanation BLOB
);

-- Every alarm of a case's episode. The digest of its readings finds it again in training data.
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY,
    case_id INTEGER NOT NULL REFERENCES cases,
    source TEXT NOT NULL,
    position INTEGER NOT NULL,
    time,
    digest INTEGER NOT NULL
);
CREATE INDEX alarms_by_case ON alarms (case_id);

CREATE TABLE edits (
    case_id INTEGER NOT NULL REFERENCES cases,
    rank INTEGER NOT NULL,
    channel TEXT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    kind TEXT NOT NULL,
    measure TEXT NOT NULL,
    before REAL,
    after REAL,
    share REAL,
    phrase TEXT NOT NULL,
    PRIMARY KEY (case_id, rank)
) WITHOUT ROWID;

-- Nothing is ever deleted: undoing an answer marks it.
CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    case_id INTEGER NOT NULL REFERENCES cases,
    kind TEXT NOT NULL,
    record TEXT NOT NULL,
    given TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX answers_by_case ON answers (case_id);
CREATE INDEX answers_by_kind ON answers (kind, undone);

-- A case explained again, under the constraints that were in force.
CREATE TABLE revised (
    case_id INTEGER NOT NULL REFERENCES cases,
    constraints TEXT NOT NULL,
    explanation BLOB NOT NULL,
    PRIMARY KEY (case_id, constraints)
);

-- Counts that cost the same to read in a study of any size.
CREATE TABLE tally (
    status TEXT NOT NULL,
    answer TEXT NOT NULL,
    cases INTEGER NOT NULL,
    PRIMARY KEY (status, answer)
) WITHOUT ROWID;
CREATE TRIGGER count_new AFTER INSERT ON cases BEGIN
    INSERT INTO tally VALUES (new.status, new.answer, 1) ON CONFLICT DO UPDATE SET cases = cases + 1;
END;
CREATE TRIGGER count_changed AFTER UPDATE OF status, answer ON cases BEGIN
    UPDATE tally SET cases = cases - 1 WHERE status = old.status AND answer = old.answer;
    INSERT INTO tally VALUES (new.status, new.answer, 1) ON CONFLICT DO UPDATE SET cases = cases + 1;
END;
