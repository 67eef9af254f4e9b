// One process runs every test, so that each browser starts once.
import "./report_test.js";
import "./search_test.js";
import "./step_test.js";
import "./plan_test.js";
import "./text_test.js";
