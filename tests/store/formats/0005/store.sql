BEGIN TRANSACTION;
CREATE TABLE trueup_audit (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	at TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	details TEXT NOT NULL, 
	previous TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_audit" VALUES('shop',1,'2026-12-25T10:44:46.246571+00:00','owner@example.com','proposal.approved','PRP-1','{"approvers": ["owner@example.com"], "basis": "owner", "by_policy": {}, "digest": "10ab97c2e3366406d8ca2fa967f7738fb57ead90bd3aa76b2ef3d23e395a5724", "domains": ["default"], "expires_at": "2026-12-26T10:44:46.243897Z", "granted_at": "2026-12-25T10:44:46.243897Z", "id": "GRT-1", "proposal": "PRP-1", "spent_at": null}','','0a9b7db40e8ef6d98cdb5fdd6c06d50e60e0f6d10ab84653ca352e64b6a80dd9');
INSERT INTO "trueup_audit" VALUES('shop',2,'2026-12-25T10:44:46.437823+00:00','owner@example.com','run.started','PRP-1','{"digest": "10ab97c2e3366406d8ca2fa967f7738fb57ead90bd3aa76b2ef3d23e395a5724"}','0a9b7db40e8ef6d98cdb5fdd6c06d50e60e0f6d10ab84653ca352e64b6a80dd9','d16a01022dd88fef8bf89f8fe4842d56e73414629365866c6f6df82d0b2ca0ed');
INSERT INTO "trueup_audit" VALUES('shop',3,'2026-12-25T10:44:46.445671+00:00','owner@example.com','step.started','PRP-1','{"detail": "", "step": 1, "summary": "Save shop.sales (2 March)"}','d16a01022dd88fef8bf89f8fe4842d56e73414629365866c6f6df82d0b2ca0ed','315b71d9ab5e166559b69844bffb069c59b2ebd47f179d95c7004f1a03014393');
INSERT INTO "trueup_audit" VALUES('shop',4,'2026-12-25T10:44:46.533316+00:00','owner@example.com','step.done','PRP-1','{"detail": "", "step": 1, "summary": "Save shop.sales (2 March)"}','315b71d9ab5e166559b69844bffb069c59b2ebd47f179d95c7004f1a03014393','938e6b2c0b845615ac807dc250df6fb79c521643575d1388e1b101ab4aa86207');
INSERT INTO "trueup_audit" VALUES('shop',5,'2026-12-25T10:44:46.563253+00:00','owner@example.com','step.started','PRP-1','{"detail": "", "step": 2, "summary": "Replace shop.sales (2 March)"}','938e6b2c0b845615ac807dc250df6fb79c521643575d1388e1b101ab4aa86207','96345278ecc3497c0c6e7539a2bf9310ae579841fa420f64edc4cf3877d5f572');
INSERT INTO "trueup_audit" VALUES('shop',6,'2026-12-25T10:44:46.604228+00:00','owner@example.com','step.done','PRP-1','{"detail": "", "step": 2, "summary": "Replace shop.sales (2 March)"}','96345278ecc3497c0c6e7539a2bf9310ae579841fa420f64edc4cf3877d5f572','cba43c3dc747b1d47d0ea6c35c3d620c5fe0fdf82343ff8522a284333fcd2aa3');
INSERT INTO "trueup_audit" VALUES('shop',7,'2026-12-25T10:44:46.637758+00:00','owner@example.com','run.passed','PRP-1','{"reason": "Every check holds."}','cba43c3dc747b1d47d0ea6c35c3d620c5fe0fdf82343ff8522a284333fcd2aa3','7265638d430373120b94bacb994b75800fbaa87cb57b561d46f3cc22f47b62e6');
INSERT INTO "trueup_audit" VALUES('shop',8,'2026-12-25T10:44:46.638873+00:00','owner@example.com','incident.resolved','INC-1','{"by": "PRP-1"}','7265638d430373120b94bacb994b75800fbaa87cb57b561d46f3cc22f47b62e6','e212f7d02edee722494023bea2aa32103698eafab2bbcd22c64ec5ae83f633d5');
INSERT INTO "trueup_audit" VALUES('shop',9,'2026-12-25T10:44:46.641211+00:00','trueup','fact.proposed','FCT-1','{"incident": "INC-1", "text": "sales can be built before its input is complete"}','e212f7d02edee722494023bea2aa32103698eafab2bbcd22c64ec5ae83f633d5','7242fbebe5ecf476ec997de969f3dc173df05f7c5a6dd8fba24eee9cbfbe94c5');
INSERT INTO "trueup_audit" VALUES('shop',10,'2026-12-25T10:44:46.644264+00:00','owner@example.com','receipt.signed','RCP-1','{"envelope": "798e817062a93f8b7eb49605d976f16a2a9ac3894f367659eab27e06f8777198"}','7242fbebe5ecf476ec997de969f3dc173df05f7c5a6dd8fba24eee9cbfbe94c5','cdd5018f15686d3c5887bee04ad55294a9dde8e3d9ceb5cb56e47a2fc1832e23');
INSERT INTO "trueup_audit" VALUES('shop',11,'2026-12-25T10:44:46.774413+00:00','owner@example.com','proposal.approved','PRP-2','{"approvers": ["owner@example.com"], "basis": "owner", "by_policy": {}, "digest": "4d99cb115e9824eb3fc0420cf2f5d02076a4b668f155073919d0e2f14e72f764", "domains": ["default"], "expires_at": "2026-12-26T10:44:46.770761Z", "granted_at": "2026-12-25T10:44:46.770761Z", "id": "GRT-2", "proposal": "PRP-2", "spent_at": null}','cdd5018f15686d3c5887bee04ad55294a9dde8e3d9ceb5cb56e47a2fc1832e23','08030968394dd58fbf8a691e0841872ceb8b0de67a6fbf6a1183e537a2365e66');
INSERT INTO "trueup_audit" VALUES('shop',12,'2026-12-25T10:44:47.042637+00:00','owner@example.com','run.started','PRP-2','{"digest": "4d99cb115e9824eb3fc0420cf2f5d02076a4b668f155073919d0e2f14e72f764"}','08030968394dd58fbf8a691e0841872ceb8b0de67a6fbf6a1183e537a2365e66','b7694b0b7eb96da24b219b04fccbdd6089d2dc458045d80ce6db5c6739247c59');
INSERT INTO "trueup_audit" VALUES('shop',13,'2026-12-25T10:44:47.079421+00:00','owner@example.com','step.started','PRP-2','{"detail": "", "step": 1, "summary": "Replace shop.sales (2 March)"}','b7694b0b7eb96da24b219b04fccbdd6089d2dc458045d80ce6db5c6739247c59','ee4f5b9afc3df9c227c9103c0e84db65e2a5de6919b3571f4afd33718cc72427');
INSERT INTO "trueup_audit" VALUES('shop',14,'2026-12-25T10:44:47.121596+00:00','owner@example.com','step.done','PRP-2','{"detail": "", "step": 1, "summary": "Replace shop.sales (2 March)"}','ee4f5b9afc3df9c227c9103c0e84db65e2a5de6919b3571f4afd33718cc72427','13cc12b21d0eb8b5ff53db1c35d460a726fb7a5f502e28959404ed550a4bae79');
INSERT INTO "trueup_audit" VALUES('shop',15,'2026-12-25T10:44:47.155293+00:00','owner@example.com','run.passed','PRP-2','{"reason": "Every check holds."}','13cc12b21d0eb8b5ff53db1c35d460a726fb7a5f502e28959404ed550a4bae79','640b0e7739a86f438fbabc1f069f0e14037b8acf8fd0c3aeceaeefd593d9ec04');
INSERT INTO "trueup_audit" VALUES('shop',16,'2026-12-25T10:44:47.158117+00:00','owner@example.com','incident.reopened','INC-1','{"by": "PRP-2"}','640b0e7739a86f438fbabc1f069f0e14037b8acf8fd0c3aeceaeefd593d9ec04','360bec291f731c9020e0c509fbdc4773c79ad554f547273e6945999e3a15b17e');
INSERT INTO "trueup_audit" VALUES('shop',17,'2026-12-25T10:44:47.161460+00:00','owner@example.com','receipt.signed','RCP-2','{"envelope": "aa3f57aae1e6fcf761d94619786cb52b395c607d32d6150293687ffbaa81c718"}','360bec291f731c9020e0c509fbdc4773c79ad554f547273e6945999e3a15b17e','628d4599d1105a3b5cad184b877541e124c21ecc49434f09ff9ed8a3e0d3c31b');
INSERT INTO "trueup_audit" VALUES('shop',18,'2026-12-25T10:44:47.289352+00:00','owner@example.com','proposal.approved','PRP-3','{"approvers": ["owner@example.com"], "basis": "owner", "by_policy": {}, "digest": "10ab97c2e3366406d8ca2fa967f7738fb57ead90bd3aa76b2ef3d23e395a5724", "domains": ["default"], "expires_at": "2026-12-26T10:44:47.286664Z", "granted_at": "2026-12-25T10:44:47.286664Z", "id": "GRT-3", "proposal": "PRP-3", "spent_at": null}','628d4599d1105a3b5cad184b877541e124c21ecc49434f09ff9ed8a3e0d3c31b','1d95268e0a52ec6f78f7d3d96f919f5e9fb507f3e859e1b54e00333ff4142618');
CREATE TABLE trueup_channels (
	project TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, name), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
CREATE TABLE trueup_events (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	subject TEXT NOT NULL, 
	at TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_events" VALUES('shop',1,'INC-1','2026-12-25T10:44:45.852078+00:00','incident','awaiting_approval');
INSERT INTO "trueup_events" VALUES('shop',2,'PRP-1','2026-12-25T10:44:46.247376+00:00','audit','proposal.approved');
INSERT INTO "trueup_events" VALUES('shop',3,'TSK-1','2026-12-25T10:44:46.250439+00:00','status','Queued by owner@example.com (approval)');
INSERT INTO "trueup_events" VALUES('shop',4,'TSK-1','2026-12-25T10:44:46.254501+00:00','task','queued');
INSERT INTO "trueup_events" VALUES('shop',5,'INC-1','2026-12-25T10:44:46.254693+00:00','incident','repairing');
INSERT INTO "trueup_events" VALUES('shop',6,'TSK-1','2026-12-25T10:44:46.273768+00:00','status','Running: on laptop:4258');
INSERT INTO "trueup_events" VALUES('shop',7,'TSK-1','2026-12-25T10:44:46.275076+00:00','task','running');
INSERT INTO "trueup_events" VALUES('shop',8,'TSK-1','2026-12-25T10:44:46.281232+00:00','progress','Checking that PRP-1 still fits the project and the data');
INSERT INTO "trueup_events" VALUES('shop',9,'PRP-1','2026-12-25T10:44:46.438466+00:00','audit','run.started');
INSERT INTO "trueup_events" VALUES('shop',10,'PRP-1','2026-12-25T10:44:46.446083+00:00','audit','step.started');
INSERT INTO "trueup_events" VALUES('shop',11,'TSK-1','2026-12-25T10:44:46.447866+00:00','progress','Step 1 of 2: Save shop.sales (2 March)');
INSERT INTO "trueup_events" VALUES('shop',12,'PRP-1','2026-12-25T10:44:46.533756+00:00','audit','step.done');
INSERT INTO "trueup_events" VALUES('shop',13,'PRP-1','2026-12-25T10:44:46.563728+00:00','audit','step.started');
INSERT INTO "trueup_events" VALUES('shop',14,'TSK-1','2026-12-25T10:44:46.565859+00:00','progress','Step 2 of 2: Replace shop.sales (2 March)');
INSERT INTO "trueup_events" VALUES('shop',15,'PRP-1','2026-12-25T10:44:46.604731+00:00','audit','step.done');
INSERT INTO "trueup_events" VALUES('shop',16,'PRP-1','2026-12-25T10:44:46.638218+00:00','audit','run.passed');
INSERT INTO "trueup_events" VALUES('shop',17,'INC-1','2026-12-25T10:44:46.639148+00:00','audit','incident.resolved');
INSERT INTO "trueup_events" VALUES('shop',18,'FCT-1','2026-12-25T10:44:46.641493+00:00','audit','fact.proposed');
INSERT INTO "trueup_events" VALUES('shop',19,'RCP-1','2026-12-25T10:44:46.644508+00:00','audit','receipt.signed');
INSERT INTO "trueup_events" VALUES('shop',20,'INC-1','2026-12-25T10:44:46.644917+00:00','incident','resolved');
INSERT INTO "trueup_events" VALUES('shop',21,'TSK-1','2026-12-25T10:44:46.647624+00:00','status','Succeeded: RCP-1, passed. Every check holds.');
INSERT INTO "trueup_events" VALUES('shop',22,'TSK-1','2026-12-25T10:44:46.648291+00:00','task','succeeded');
INSERT INTO "trueup_events" VALUES('shop',23,'PRP-2','2026-12-25T10:44:46.776016+00:00','audit','proposal.approved');
INSERT INTO "trueup_events" VALUES('shop',24,'TSK-2','2026-12-25T10:44:46.780357+00:00','status','Queued by owner@example.com (approval)');
INSERT INTO "trueup_events" VALUES('shop',25,'TSK-2','2026-12-25T10:44:46.783555+00:00','task','queued');
INSERT INTO "trueup_events" VALUES('shop',26,'TSK-2','2026-12-25T10:44:46.794661+00:00','status','Running: on laptop:4258');
INSERT INTO "trueup_events" VALUES('shop',27,'TSK-2','2026-12-25T10:44:46.797077+00:00','task','running');
INSERT INTO "trueup_events" VALUES('shop',28,'TSK-2','2026-12-25T10:44:46.804665+00:00','progress','Checking that PRP-2 still fits the project and the data');
INSERT INTO "trueup_events" VALUES('shop',29,'PRP-2','2026-12-25T10:44:47.043348+00:00','audit','run.started');
INSERT INTO "trueup_events" VALUES('shop',30,'PRP-2','2026-12-25T10:44:47.079870+00:00','audit','step.started');
INSERT INTO "trueup_events" VALUES('shop',31,'TSK-2','2026-12-25T10:44:47.081858+00:00','progress','Step 1 of 1: Replace shop.sales (2 March)');
INSERT INTO "trueup_events" VALUES('shop',32,'PRP-2','2026-12-25T10:44:47.122337+00:00','audit','step.done');
INSERT INTO "trueup_events" VALUES('shop',33,'PRP-2','2026-12-25T10:44:47.155667+00:00','audit','run.passed');
INSERT INTO "trueup_events" VALUES('shop',34,'INC-1','2026-12-25T10:44:47.158400+00:00','audit','incident.reopened');
INSERT INTO "trueup_events" VALUES('shop',35,'RCP-2','2026-12-25T10:44:47.161734+00:00','audit','receipt.signed');
INSERT INTO "trueup_events" VALUES('shop',36,'INC-1','2026-12-25T10:44:47.162065+00:00','incident','open');
INSERT INTO "trueup_events" VALUES('shop',37,'TSK-2','2026-12-25T10:44:47.164856+00:00','status','Succeeded: RCP-2, passed. Every check holds.');
INSERT INTO "trueup_events" VALUES('shop',38,'TSK-2','2026-12-25T10:44:47.165528+00:00','task','succeeded');
INSERT INTO "trueup_events" VALUES('shop',39,'PRP-3','2026-12-25T10:44:47.290091+00:00','audit','proposal.approved');
INSERT INTO "trueup_events" VALUES('shop',40,'TSK-3','2026-12-25T10:44:47.293233+00:00','status','Queued by owner@example.com (approval)');
INSERT INTO "trueup_events" VALUES('shop',41,'TSK-3','2026-12-25T10:44:47.297502+00:00','task','queued');
INSERT INTO "trueup_events" VALUES('shop',42,'INC-1','2026-12-25T10:44:47.297690+00:00','incident','repairing');
CREATE TABLE trueup_executions (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	proposal TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_executions" VALUES('shop',1,'PRP-1','{"id": "RUN-1", "proposal": "PRP-1", "grant": "GRT-1", "started_at": "2026-12-25T10:44:46.434290Z", "before": [1.0], "journal": [{"summary": "Save shop.sales (2 March)", "state": "done", "at": "2026-12-25T10:44:46.529374Z", "found": null, "detail": "", "reversible": true, "undo": "only adds a backup table"}, {"summary": "Replace shop.sales (2 March)", "state": "done", "at": "2026-12-25T10:44:46.602437Z", "found": "1:146823329280448992", "detail": "", "reversible": true, "undo": "can be undone until those rows are written again"}], "saved": {"0": {"kind": "rows", "subject": "the backup trueup_backup.Sales \"1\"", "sql": "SELECT COUNT(*) AS n, SUM(CAST(''0x'' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h FROM (SELECT * FROM \"trueup_backup\".\"Sales \"\"1\"\"\" WHERE TRUE) AS trueup_row", "expected": "e6867d321121536dac99439d18f828d90ae1022fbd3fb41433273c178cb3d6eb"}}, "left": {"0": {"kind": "rows", "subject": "the rows of shop.sales (2 March)", "sql": "SELECT COUNT(*) AS n, SUM(CAST(''0x'' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h FROM (SELECT * FROM \"shop\".\"sales\" WHERE day = CAST(''2026-03-02'' AS DATE)) AS trueup_row", "expected": "1fc0096d360d62c17d19b4bc63c4f4efd3515794056d6ee42a10efa465c22fc4"}}, "verdict": {"outcome": "passed", "reason": "Every check holds.", "checks": [{"name": "rows on 2 March", "before": 1.0, "after": 3.0, "passed": true, "detail": ""}]}, "finished_at": "2026-12-25T10:44:46.634278Z"}');
INSERT INTO "trueup_executions" VALUES('shop',2,'PRP-2','{"id": "RUN-2", "proposal": "PRP-2", "grant": "GRT-2", "started_at": "2026-12-25T10:44:47.039146Z", "before": [1.0], "journal": [{"summary": "Replace shop.sales (2 March)", "state": "done", "at": "2026-12-25T10:44:47.117220Z", "found": "3:1519195074592761444", "detail": "", "reversible": false, "undo": "cannot be undone: the rows are not saved first"}], "saved": {}, "left": {}, "verdict": {"outcome": "passed", "reason": "Every check holds.", "checks": [{"name": "shop.sales (2 March) differs from its backup", "before": 1.0, "after": 0.0, "passed": true, "detail": ""}]}, "finished_at": "2026-12-25T10:44:47.152249Z"}');
CREATE TABLE trueup_facts (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	asset TEXT NOT NULL, 
	status TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_facts" VALUES('shop',1,'model.shop.sales','proposed','{"id": "FCT-1", "asset": "model.shop.sales", "column": null, "text": "sales can be built before its input is complete", "status": "proposed", "incident": "INC-1", "proposed_by": "trueup", "proposed_at": "2026-12-25T10:44:46.640130Z", "decided_by": null, "decided_at": null, "reason": ""}');
CREATE TABLE trueup_grants (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	proposal TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_grants" VALUES('shop',1,'PRP-1','{"id": "GRT-1", "proposal": "PRP-1", "digest": "10ab97c2e3366406d8ca2fa967f7738fb57ead90bd3aa76b2ef3d23e395a5724", "basis": "owner", "approvers": ["owner@example.com"], "domains": ["default"], "by_policy": {}, "granted_at": "2026-12-25T10:44:46.243897Z", "expires_at": "2026-12-26T10:44:46.243897Z", "spent_at": "2026-12-25T10:44:46.434290Z"}');
INSERT INTO "trueup_grants" VALUES('shop',2,'PRP-2','{"id": "GRT-2", "proposal": "PRP-2", "digest": "4d99cb115e9824eb3fc0420cf2f5d02076a4b668f155073919d0e2f14e72f764", "basis": "owner", "approvers": ["owner@example.com"], "domains": ["default"], "by_policy": {}, "granted_at": "2026-12-25T10:44:46.770761Z", "expires_at": "2026-12-26T10:44:46.770761Z", "spent_at": "2026-12-25T10:44:47.039146Z"}');
INSERT INTO "trueup_grants" VALUES('shop',3,'PRP-3','{"id": "GRT-3", "proposal": "PRP-3", "digest": "10ab97c2e3366406d8ca2fa967f7738fb57ead90bd3aa76b2ef3d23e395a5724", "basis": "owner", "approvers": ["owner@example.com"], "domains": ["default"], "by_policy": {}, "granted_at": "2026-12-25T10:44:47.286664Z", "expires_at": "2026-12-26T10:44:47.286664Z", "spent_at": null}');
CREATE TABLE trueup_incidents (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_incidents" VALUES('shop',1,'repairing','{"id": "INC-1", "status": "repairing", "summary": "sales ran early", "symptoms": [{"asset": "model.shop.sales", "metric": "rows", "column": null, "subject": null, "observed": 1.0, "expected": 3.0, "low": null, "high": null, "days": [], "hours": [], "values": [], "detail": ""}], "cause": {"kind": "early_run", "asset": "model.shop.sales", "column": null, "slice": null, "since": null, "first_bad_load": null, "commit": null, "file": null, "line": null, "evidence": [{"claim": "2 rows are missing", "sql": "select 2", "result": [[1152921504606846976]]}], "ruled_out": []}, "days": [], "damage": [], "blast_radius": ["exposure.shop.board"], "affected": [], "notes": [], "domains": [], "charts": [], "withheld": [], "repeats": null, "target": "", "opened_at": "2026-12-25T10:44:45.844855Z", "updated_at": "2026-12-25T10:44:47.296628Z", "resolution": null}');
CREATE TABLE trueup_memory (
	project TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (project, kind, "key"), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
CREATE TABLE trueup_metrics (
	project TEXT NOT NULL, 
	asset TEXT NOT NULL, 
	name TEXT NOT NULL, 
	time TEXT NOT NULL, 
	value DOUBLE NOT NULL, 
	PRIMARY KEY (project, asset, name, time), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
CREATE TABLE trueup_notes (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	asset TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
CREATE TABLE trueup_notices (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
CREATE TABLE trueup_outbox (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	channel TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	status TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
CREATE TABLE trueup_outcomes (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	domain TEXT NOT NULL, 
	fix_class TEXT NOT NULL, 
	ending TEXT NOT NULL, 
	level INTEGER NOT NULL, 
	unasked INTEGER NOT NULL, 
	PRIMARY KEY (project, number, domain), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_outcomes" VALUES('shop',1,'default','rerun:early_run','undone',3,0);
CREATE TABLE trueup_projects (
	name TEXT NOT NULL, 
	halt TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "trueup_projects" VALUES('shop',NULL);
CREATE TABLE trueup_proposals (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	incident TEXT NOT NULL, 
	status TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_proposals" VALUES('shop',1,'INC-1','undone','{"id": "PRP-1", "incident": "INC-1", "kind": "rerun", "status": "undone", "title": "Rebuild 2 March", "detail": "", "assets": ["model.shop.sales"], "domains": ["default"], "author": null, "fix_class": "", "diff": null, "plan": {"target": "duckdb:/srv/shop/warehouse.duckdb", "commit": null, "steps": [{"kind": "save_rows", "asset": "model.shop.sales", "relation": {"database": null, "namespace": "shop", "name": "sales"}, "where": "day = cast(''2026-03-02'' as date)", "scope": "2 March", "backup": {"database": null, "namespace": "trueup_backup", "name": "Sales \"1\""}}, {"kind": "replace_rows", "asset": "model.shop.sales", "relation": {"database": null, "namespace": "shop", "name": "sales"}, "where": "day = cast(''2026-03-02'' as date)", "scope": "2 March", "columns": ["id", "day", "amount"], "select": "select id, day, amount from shop.raw where day = cast(''2026-03-02'' as date)"}], "preconditions": [{"kind": "code", "subject": "the code", "sql": null, "expected": "57c1c626a6ea3a3b36a780a296a0fef3a57b40f27d7c12b4df0135e01cbe00a4"}, {"kind": "rows", "subject": "the inputs", "sql": "select id, day, amount from shop.raw where day = cast(''2026-03-02'' as date)", "expected": "fb54f96a1dded6ea55338e463e190ea1128d4677e1cab128fa9847ad5786e036"}], "checks": [{"name": "rows on 2 March", "sql": "select count(*) from shop.sales where day = cast(''2026-03-02'' as date)", "low": 3.0, "high": null}], "undo": "Puts 2 March back."}, "rehearsal": {"passed": true, "checks": []}, "commit": null, "undoes": null, "approvals": [{"by": "owner@example.com", "digest": "10ab97c2e3366406d8ca2fa967f7738fb57ead90bd3aa76b2ef3d23e395a5724", "at": "2026-12-25T10:44:46.243578Z"}], "waiting_for": [], "created_at": "2026-12-25T10:44:45.848593Z", "escalate_at": null, "escalated": false, "expires_at": null, "asks_because": ""}');
INSERT INTO "trueup_proposals" VALUES('shop',2,'INC-1','done','{"id": "PRP-2", "incident": "INC-1", "kind": "undo", "status": "done", "title": "Undo PRP-1: Rebuild 2 March", "detail": "", "assets": ["model.shop.sales"], "domains": ["default"], "author": null, "fix_class": "undo", "diff": null, "plan": {"target": "duckdb:/srv/shop/warehouse.duckdb", "commit": null, "steps": [{"kind": "replace_rows", "asset": "model.shop.sales", "relation": {"database": null, "namespace": "shop", "name": "sales"}, "where": "day = cast(''2026-03-02'' as date)", "scope": "2 March", "columns": ["id", "day", "amount"], "select": "SELECT \"id\", \"day\", \"amount\" FROM \"trueup_backup\".\"Sales \"\"1\"\"\" WHERE TRUE"}], "preconditions": [{"kind": "rows", "subject": "the backup trueup_backup.Sales \"1\"", "sql": "SELECT COUNT(*) AS n, SUM(CAST(''0x'' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h FROM (SELECT * FROM \"trueup_backup\".\"Sales \"\"1\"\"\" WHERE TRUE) AS trueup_row", "expected": "e6867d321121536dac99439d18f828d90ae1022fbd3fb41433273c178cb3d6eb"}, {"kind": "rows", "subject": "the rows of shop.sales (2 March)", "sql": "SELECT COUNT(*) AS n, SUM(CAST(''0x'' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h FROM (SELECT * FROM \"shop\".\"sales\" WHERE day = CAST(''2026-03-02'' AS DATE)) AS trueup_row", "expected": "1fc0096d360d62c17d19b4bc63c4f4efd3515794056d6ee42a10efa465c22fc4"}], "checks": [{"name": "shop.sales (2 March) differs from its backup", "sql": "SELECT CASE WHEN a.n = b.n AND a.h IS NOT DISTINCT FROM b.h THEN 0 ELSE 1 END FROM (SELECT COUNT(*) AS n, SUM(CAST(''0x'' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h FROM (SELECT \"id\", \"day\", \"amount\" FROM \"shop\".\"sales\" WHERE day = CAST(''2026-03-02'' AS DATE)) AS trueup_row) AS a CROSS JOIN (SELECT COUNT(*) AS n, SUM(CAST(''0x'' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h FROM (SELECT \"id\", \"day\", \"amount\" FROM \"trueup_backup\".\"Sales \"\"1\"\"\" WHERE TRUE) AS trueup_row) AS b", "low": 0.0, "high": 0.0}], "undo": "An undo is not undone. Run `trueup scan` to have the fix proposed again."}, "rehearsal": null, "commit": null, "undoes": "PRP-1", "approvals": [{"by": "owner@example.com", "digest": "4d99cb115e9824eb3fc0420cf2f5d02076a4b668f155073919d0e2f14e72f764", "at": "2026-12-25T10:44:46.770340Z"}], "waiting_for": [], "created_at": "2026-12-25T10:44:46.767618Z", "escalate_at": null, "escalated": false, "expires_at": "2026-12-26T10:44:46.711268Z", "asks_because": ""}');
INSERT INTO "trueup_proposals" VALUES('shop',3,'INC-1','approved','{"id": "PRP-3", "incident": "INC-1", "kind": "rerun", "status": "approved", "title": "Rebuild 2 March", "detail": "", "assets": ["model.shop.sales"], "domains": ["default"], "author": null, "fix_class": "", "diff": null, "plan": {"target": "duckdb:/srv/shop/warehouse.duckdb", "commit": null, "steps": [{"kind": "save_rows", "asset": "model.shop.sales", "relation": {"database": null, "namespace": "shop", "name": "sales"}, "where": "day = cast(''2026-03-02'' as date)", "scope": "2 March", "backup": {"database": null, "namespace": "trueup_backup", "name": "Sales \"1\""}}, {"kind": "replace_rows", "asset": "model.shop.sales", "relation": {"database": null, "namespace": "shop", "name": "sales"}, "where": "day = cast(''2026-03-02'' as date)", "scope": "2 March", "columns": ["id", "day", "amount"], "select": "select id, day, amount from shop.raw where day = cast(''2026-03-02'' as date)"}], "preconditions": [{"kind": "code", "subject": "the code", "sql": null, "expected": "57c1c626a6ea3a3b36a780a296a0fef3a57b40f27d7c12b4df0135e01cbe00a4"}, {"kind": "rows", "subject": "the inputs", "sql": "select id, day, amount from shop.raw where day = cast(''2026-03-02'' as date)", "expected": "fb54f96a1dded6ea55338e463e190ea1128d4677e1cab128fa9847ad5786e036"}], "checks": [{"name": "rows on 2 March", "sql": "select count(*) from shop.sales where day = cast(''2026-03-02'' as date)", "low": 3.0, "high": null}], "undo": "Puts 2 March back."}, "rehearsal": {"passed": true, "checks": []}, "commit": null, "undoes": null, "approvals": [{"by": "owner@example.com", "digest": "10ab97c2e3366406d8ca2fa967f7738fb57ead90bd3aa76b2ef3d23e395a5724", "at": "2026-12-25T10:44:47.286181Z"}], "waiting_for": [], "created_at": "2026-12-25T10:44:47.252033Z", "escalate_at": null, "escalated": false, "expires_at": null, "asks_because": ""}');
INSERT INTO "trueup_proposals" VALUES('shop',4,'INC-1','pending','{"id": "PRP-4", "incident": "INC-1", "kind": "rerun", "status": "pending", "title": "Rebuild 2 March", "detail": "", "assets": ["model.shop.sales"], "domains": [], "author": null, "fix_class": "", "diff": null, "plan": {"target": "duckdb:/srv/shop/warehouse.duckdb", "commit": null, "steps": [{"kind": "save_rows", "asset": "model.shop.sales", "relation": {"database": null, "namespace": "shop", "name": "sales"}, "where": "day = cast(''2026-03-02'' as date)", "scope": "2 March", "backup": {"database": null, "namespace": "trueup_backup", "name": "Sales \"1\""}}, {"kind": "replace_rows", "asset": "model.shop.sales", "relation": {"database": null, "namespace": "shop", "name": "sales"}, "where": "day = cast(''2026-03-02'' as date)", "scope": "2 March", "columns": ["id", "day", "amount"], "select": "select id, day, amount from shop.raw where day = cast(''2026-03-02'' as date)"}], "preconditions": [{"kind": "code", "subject": "the code", "sql": null, "expected": "57c1c626a6ea3a3b36a780a296a0fef3a57b40f27d7c12b4df0135e01cbe00a4"}, {"kind": "rows", "subject": "the inputs", "sql": "select id, day, amount from shop.raw where day = cast(''2026-03-02'' as date)", "expected": "fb54f96a1dded6ea55338e463e190ea1128d4677e1cab128fa9847ad5786e036"}], "checks": [{"name": "rows on 2 March", "sql": "select count(*) from shop.sales where day = cast(''2026-03-02'' as date)", "low": 3.0, "high": null}], "undo": "Puts 2 March back."}, "rehearsal": {"passed": true, "checks": []}, "commit": null, "undoes": null, "approvals": [], "waiting_for": [], "created_at": "2026-12-25T10:44:47.343531Z", "escalate_at": null, "escalated": false, "expires_at": null, "asks_because": ""}');
CREATE TABLE trueup_receipts (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	incident TEXT NOT NULL, 
	proposal TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_receipts" VALUES('shop',1,'INC-1','PRP-1','{"id": "RCP-1", "incident": "INC-1", "proposal": "PRP-1", "envelope": "{\"payload\": \"eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvdjEiLCJwcmVkaWNhdGUiOnsiYXBwcm92ZXIiOiJvd25lckBleGFtcGxlLmNvbSIsImJsYXN0X3JhZGl1cyI6WyJleHBvc3VyZS5zaG9wLmJvYXJkIl0sImNhdXNlIjp7ImFzc2V0IjoibW9kZWwuc2hvcC5zYWxlcyIsImNvbHVtbiI6bnVsbCwiY29tbWl0IjpudWxsLCJldmlkZW5jZSI6W3siY2xhaW0iOiIyIHJvd3MgYXJlIG1pc3NpbmciLCJyZXN1bHQiOltbIjExNTI5MjE1MDQ2MDY4NDY5NzYiXV0sInNxbCI6InNlbGVjdCAyIn1dLCJmaWxlIjpudWxsLCJmaXJzdF9iYWRfbG9hZCI6bnVsbCwia2luZCI6ImVhcmx5X3J1biIsImxpbmUiOm51bGwsInJ1bGVkX291dCI6W10sInNpbmNlIjpudWxsLCJzbGljZSI6bnVsbH0sImNoYW5nZXMiOltdLCJjaGVja3MiOlt7ImFmdGVyIjozLCJiZWZvcmUiOjEsImRldGFpbCI6IiIsIm5hbWUiOiJyb3dzIG9uIDIgTWFyY2giLCJwYXNzZWQiOnRydWV9XSwiY29tbWl0IjpudWxsLCJkYW1hZ2UiOltdLCJkaWZmIjpudWxsLCJncmFudCI6eyJhcHByb3ZlcnMiOlsib3duZXJAZXhhbXBsZS5jb20iXSwiYmFzaXMiOiJvd25lciIsImJ5X3BvbGljeSI6e30sImRpZ2VzdCI6IjEwYWI5N2MyZTMzNjY0MDZkOGNhMmZhOTY3Zjc3MzhmYjU3ZWFkOTBiZDNhYTc2YjJlZjNkMjNlMzk1YTU3MjQiLCJkb21haW5zIjpbImRlZmF1bHQiXSwiZXhwaXJlc19hdCI6IjIwMjYtMTItMjZUMTA6NDQ6NDYuMjQzODk3WiIsImdyYW50ZWRfYXQiOiIyMDI2LTEyLTI1VDEwOjQ0OjQ2LjI0Mzg5N1oiLCJpZCI6IkdSVC0xIiwicHJvcG9zYWwiOiJQUlAtMSIsInNwZW50X2F0IjoiMjAyNi0xMi0yNVQxMDo0NDo0Ni40MzQyOTBaIn0sImlkIjoiUkNQLTEiLCJpbmNpZGVudCI6IklOQy0xIiwiaXNzdWVkX2F0IjoiMjAyNi0xMi0yNVQxMDo0NDo0Ni42NDMwMzJaIiwia2luZCI6InJlcnVuIiwicGxhbl9kaWdlc3QiOiIxMGFiOTdjMmUzMzY2NDA2ZDhjYTJmYTk2N2Y3NzM4ZmI1N2VhZDkwYmQzYWE3NmIyZWYzZDIzZTM5NWE1NzI0IiwicHJvamVjdCI6InNob3AiLCJwcm9wb3NhbCI6IlBSUC0xIiwicmVhc29uIjoiRXZlcnkgY2hlY2sgaG9sZHMuIiwic3RlcHMiOlt7ImF0IjoiMjAyNi0xMi0yNVQxMDo0NDo0Ni41MjkzNzRaIiwiZGV0YWlsIjoiIiwiZm91bmQiOm51bGwsInJldmVyc2libGUiOnRydWUsInN0YXRlIjoiZG9uZSIsInN1bW1hcnkiOiJTYXZlIHNob3Auc2FsZXMgKDIgTWFyY2gpIiwidW5kbyI6Im9ubHkgYWRkcyBhIGJhY2t1cCB0YWJsZSJ9LHsiYXQiOiIyMDI2LTEyLTI1VDEwOjQ0OjQ2LjYwMjQzN1oiLCJkZXRhaWwiOiIiLCJmb3VuZCI6IjE6MTQ2ODIzMzI5MjgwNDQ4OTkyIiwicmV2ZXJzaWJsZSI6dHJ1ZSwic3RhdGUiOiJkb25lIiwic3VtbWFyeSI6IlJlcGxhY2Ugc2hvcC5zYWxlcyAoMiBNYXJjaCkiLCJ1bmRvIjoiY2FuIGJlIHVuZG9uZSB1bnRpbCB0aG9zZSByb3dzIGFyZSB3cml0dGVuIGFnYWluIn1dLCJzdW1tYXJ5Ijoic2FsZXMgcmFuIGVhcmx5IiwidGFyZ2V0IjoiZHVja2RiOi9zcnYvc2hvcC93YXJlaG91c2UuZHVja2RiIiwidGl0bGUiOiJSZWJ1aWxkIDIgTWFyY2giLCJ0cmlnZ2VyIjpbeyJhc3NldCI6Im1vZGVsLnNob3Auc2FsZXMiLCJjb2x1bW4iOm51bGwsImRheXMiOltdLCJkZXRhaWwiOiIiLCJleHBlY3RlZCI6MywiaGlnaCI6bnVsbCwiaG91cnMiOltdLCJsb3ciOm51bGwsIm1ldHJpYyI6InJvd3MiLCJvYnNlcnZlZCI6MSwic3ViamVjdCI6bnVsbCwidmFsdWVzIjpbXX1dLCJ1bmRvIjp7ImJhY2t1cHMiOlsidHJ1ZXVwX2JhY2t1cC5TYWxlcyBcIjFcIiJdLCJjb21tYW5kIjoidHJ1ZXVwIHVuZG8gUFJQLTEiLCJkZXNjcmlwdGlvbiI6IlB1dHMgMiBNYXJjaCBiYWNrLiJ9LCJ2ZXJkaWN0IjoicGFzc2VkIn0sInByZWRpY2F0ZVR5cGUiOiJ1cm46dHJ1ZXVwOnJlY2VpcHQ6djEiLCJzdWJqZWN0IjpbeyJkaWdlc3QiOnsic2hhMjU2IjoiMTBhYjk3YzJlMzM2NjQwNmQ4Y2EyZmE5NjdmNzczOGZiNTdlYWQ5MGJkM2FhNzZiMmVmM2QyM2UzOTVhNTcyNCJ9LCJuYW1lIjoiUFJQLTEifV19\", \"payloadType\": \"application/vnd.in-toto+json\", \"signatures\": [{\"keyid\": \"5da9e00776e5659a3f75febaee36c5b24ac8af63084570e7b0ea823dbc62892d\", \"sig\": \"VtZ7f4lUDzyixfAigK3bHsim8sj4RQxm2EQWERkrxuXGcRB+BcEFjVS3bkncqfH0oihPlF0kddhskaYR64AZAQ==\"}]}"}');
INSERT INTO "trueup_receipts" VALUES('shop',2,'INC-1','PRP-2','{"id": "RCP-2", "incident": "INC-1", "proposal": "PRP-2", "envelope": "{\"payload\": \"eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvdjEiLCJwcmVkaWNhdGUiOnsiYXBwcm92ZXIiOiJvd25lckBleGFtcGxlLmNvbSIsImJsYXN0X3JhZGl1cyI6WyJleHBvc3VyZS5zaG9wLmJvYXJkIl0sImNhdXNlIjp7ImFzc2V0IjoibW9kZWwuc2hvcC5zYWxlcyIsImNvbHVtbiI6bnVsbCwiY29tbWl0IjpudWxsLCJldmlkZW5jZSI6W3siY2xhaW0iOiIyIHJvd3MgYXJlIG1pc3NpbmciLCJyZXN1bHQiOltbIjExNTI5MjE1MDQ2MDY4NDY5NzYiXV0sInNxbCI6InNlbGVjdCAyIn1dLCJmaWxlIjpudWxsLCJmaXJzdF9iYWRfbG9hZCI6bnVsbCwia2luZCI6ImVhcmx5X3J1biIsImxpbmUiOm51bGwsInJ1bGVkX291dCI6W10sInNpbmNlIjpudWxsLCJzbGljZSI6bnVsbH0sImNoYW5nZXMiOltdLCJjaGVja3MiOlt7ImFmdGVyIjowLCJiZWZvcmUiOjEsImRldGFpbCI6IiIsIm5hbWUiOiJzaG9wLnNhbGVzICgyIE1hcmNoKSBkaWZmZXJzIGZyb20gaXRzIGJhY2t1cCIsInBhc3NlZCI6dHJ1ZX1dLCJjb21taXQiOm51bGwsImRhbWFnZSI6W10sImRpZmYiOm51bGwsImdyYW50Ijp7ImFwcHJvdmVycyI6WyJvd25lckBleGFtcGxlLmNvbSJdLCJiYXNpcyI6Im93bmVyIiwiYnlfcG9saWN5Ijp7fSwiZGlnZXN0IjoiNGQ5OWNiMTE1ZTk4MjRlYjNmYzA0MjBjZjJmNWQwMjA3NmE0YjY2OGYxNTUwNzM5MTlkMGUyZjE0ZTcyZjc2NCIsImRvbWFpbnMiOlsiZGVmYXVsdCJdLCJleHBpcmVzX2F0IjoiMjAyNi0xMi0yNlQxMDo0NDo0Ni43NzA3NjFaIiwiZ3JhbnRlZF9hdCI6IjIwMjYtMTItMjVUMTA6NDQ6NDYuNzcwNzYxWiIsImlkIjoiR1JULTIiLCJwcm9wb3NhbCI6IlBSUC0yIiwic3BlbnRfYXQiOiIyMDI2LTEyLTI1VDEwOjQ0OjQ3LjAzOTE0NloifSwiaWQiOiJSQ1AtMiIsImluY2lkZW50IjoiSU5DLTEiLCJpc3N1ZWRfYXQiOiIyMDI2LTEyLTI1VDEwOjQ0OjQ3LjE2MDE5MloiLCJraW5kIjoidW5kbyIsInBsYW5fZGlnZXN0IjoiNGQ5OWNiMTE1ZTk4MjRlYjNmYzA0MjBjZjJmNWQwMjA3NmE0YjY2OGYxNTUwNzM5MTlkMGUyZjE0ZTcyZjc2NCIsInByb2plY3QiOiJzaG9wIiwicHJvcG9zYWwiOiJQUlAtMiIsInJlYXNvbiI6IkV2ZXJ5IGNoZWNrIGhvbGRzLiIsInN0ZXBzIjpbeyJhdCI6IjIwMjYtMTItMjVUMTA6NDQ6NDcuMTE3MjIwWiIsImRldGFpbCI6IiIsImZvdW5kIjoiMzoxNTE5MTk1MDc0NTkyNzYxNDQ0IiwicmV2ZXJzaWJsZSI6ZmFsc2UsInN0YXRlIjoiZG9uZSIsInN1bW1hcnkiOiJSZXBsYWNlIHNob3Auc2FsZXMgKDIgTWFyY2gpIiwidW5kbyI6ImNhbm5vdCBiZSB1bmRvbmU6IHRoZSByb3dzIGFyZSBub3Qgc2F2ZWQgZmlyc3QifV0sInN1bW1hcnkiOiJzYWxlcyByYW4gZWFybHkiLCJ0YXJnZXQiOiJkdWNrZGI6L3Nydi9zaG9wL3dhcmVob3VzZS5kdWNrZGIiLCJ0aXRsZSI6IlVuZG8gUFJQLTE6IFJlYnVpbGQgMiBNYXJjaCIsInRyaWdnZXIiOlt7ImFzc2V0IjoibW9kZWwuc2hvcC5zYWxlcyIsImNvbHVtbiI6bnVsbCwiZGF5cyI6W10sImRldGFpbCI6IiIsImV4cGVjdGVkIjozLCJoaWdoIjpudWxsLCJob3VycyI6W10sImxvdyI6bnVsbCwibWV0cmljIjoicm93cyIsIm9ic2VydmVkIjoxLCJzdWJqZWN0IjpudWxsLCJ2YWx1ZXMiOltdfV0sInVuZG8iOnsiYmFja3VwcyI6W10sImNvbW1hbmQiOm51bGwsImRlc2NyaXB0aW9uIjoiQW4gdW5kbyBpcyBub3QgdW5kb25lLiBSdW4gYHRydWV1cCBzY2FuYCB0byBoYXZlIHRoZSBmaXggcHJvcG9zZWQgYWdhaW4uIn0sInZlcmRpY3QiOiJwYXNzZWQifSwicHJlZGljYXRlVHlwZSI6InVybjp0cnVldXA6cmVjZWlwdDp2MSIsInN1YmplY3QiOlt7ImRpZ2VzdCI6eyJzaGEyNTYiOiI0ZDk5Y2IxMTVlOTgyNGViM2ZjMDQyMGNmMmY1ZDAyMDc2YTRiNjY4ZjE1NTA3MzkxOWQwZTJmMTRlNzJmNzY0In0sIm5hbWUiOiJQUlAtMiJ9XX0=\", \"payloadType\": \"application/vnd.in-toto+json\", \"signatures\": [{\"keyid\": \"5da9e00776e5659a3f75febaee36c5b24ac8af63084570e7b0ea823dbc62892d\", \"sig\": \"AgkyWCTIQDrjZfsytpBkkkFrgIq5mkyl82WnqSsPLApuGz1Cdd8ZlHDGmUZohSdlQSoxq2RDjBRVuIgn/NZhAw==\"}]}"}');
CREATE TABLE trueup_tasks (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_tasks" VALUES('shop',1,'succeeded','PRP-1','','{"id": "TSK-1", "kind": "run", "status": "succeeded", "subject": "PRP-1", "key": "", "trigger": {"source": "approval", "by": "owner@example.com", "target": null, "as_of": null, "replays": null}, "call": null, "local": false, "round": 0, "attempts": 1, "worker": "laptop:4258", "cancelled_by": null, "outcome": "RCP-1, passed. Every check holds.", "exit_status": 0, "error": "", "created_at": "2026-12-25T10:44:46.249421Z", "started_at": "2026-12-25T10:44:46.273527Z", "finished_at": "2026-12-25T10:44:46.647448Z"}');
INSERT INTO "trueup_tasks" VALUES('shop',2,'succeeded','PRP-2','','{"id": "TSK-2", "kind": "run", "status": "succeeded", "subject": "PRP-2", "key": "", "trigger": {"source": "approval", "by": "owner@example.com", "target": null, "as_of": null, "replays": null}, "call": null, "local": false, "round": 0, "attempts": 1, "worker": "laptop:4258", "cancelled_by": null, "outcome": "RCP-2, passed. Every check holds.", "exit_status": 0, "error": "", "created_at": "2026-12-25T10:44:46.778766Z", "started_at": "2026-12-25T10:44:46.794220Z", "finished_at": "2026-12-25T10:44:47.164592Z"}');
INSERT INTO "trueup_tasks" VALUES('shop',3,'queued','PRP-3','','{"id": "TSK-3", "kind": "run", "status": "queued", "subject": "PRP-3", "key": "", "trigger": {"source": "approval", "by": "owner@example.com", "target": null, "as_of": null, "replays": null}, "call": null, "local": false, "round": 0, "attempts": 0, "worker": null, "cancelled_by": null, "outcome": "", "exit_status": null, "error": "", "created_at": "2026-12-25T10:44:47.292018Z", "started_at": null, "finished_at": null}');
CREATE TABLE trueup_tokens (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	hash TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (project, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
CREATE TABLE trueup_touches (
	project TEXT NOT NULL, 
	asset TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	shows INTEGER NOT NULL, 
	PRIMARY KEY (project, asset, number), 
	FOREIGN KEY(project) REFERENCES trueup_projects (name)
);
INSERT INTO "trueup_touches" VALUES('shop','exposure.shop.board',1,0);
INSERT INTO "trueup_touches" VALUES('shop','model.shop.sales',1,1);
CREATE TABLE trueup_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT trueup_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "trueup_version" VALUES('0005');
CREATE INDEX trueup_tasks_status ON trueup_tasks (project, status, number);
CREATE INDEX trueup_tasks_subject ON trueup_tasks (project, subject, number);
CREATE INDEX trueup_tasks_key ON trueup_tasks (project, "key", number);
CREATE INDEX trueup_events_subject ON trueup_events (project, subject, number);
CREATE INDEX trueup_notices_status ON trueup_notices (project, status, number);
CREATE INDEX trueup_incidents_status ON trueup_incidents (project, status, number);
CREATE INDEX trueup_proposals_incident ON trueup_proposals (project, incident, number);
CREATE INDEX trueup_proposals_status ON trueup_proposals (project, status, number);
CREATE INDEX trueup_grants_proposal ON trueup_grants (project, proposal, number);
CREATE INDEX trueup_executions_proposal ON trueup_executions (project, proposal, number);
CREATE INDEX trueup_audit_subject ON trueup_audit (project, subject, number);
CREATE INDEX trueup_receipts_incident ON trueup_receipts (project, incident, number);
CREATE INDEX trueup_receipts_proposal ON trueup_receipts (project, proposal, number);
CREATE INDEX trueup_outcomes_class ON trueup_outcomes (project, domain, fix_class, ending, number);
CREATE INDEX trueup_touches_number ON trueup_touches (project, number);
CREATE INDEX trueup_outbox_subject ON trueup_outbox (project, subject, number);
CREATE INDEX trueup_outbox_status ON trueup_outbox (project, status, number);
COMMIT;
