// Node loads this into every process of a check. It makes jest, vitest and mocha write their results
// to the folder in CODEAUTO_RESULTS, in jest's JSON. CODEAUTO_ONLY may list the test files to run.
const fs = require("fs");
const path = require("path");

const folder = process.env.CODEAUTO_RESULTS;
const only = (process.env.CODEAUTO_ONLY || "").split("\n").filter(Boolean);
const script = (process.argv[1] || "").replace(/\\/g, "/");

// A runner that the tests themselves start is not the check's, so it must not report.
function claimReport() {
  delete process.env.CODEAUTO_RESULTS;
  return path.join(folder, `node-${process.pid}-${Date.now()}.json`);
}

function isWanted(file) {
  return only.length === 0 || !file || only.includes(fs.realpathSync(file));
}

function hasOption(pattern) {
  return process.argv.some((word) => pattern.test(word));
}

function followMocha(runner) {
  const report = claimReport();
  const testResults = [];
  const record = (status) => (test, error) => {
    const titles = test.titlePath();
    const failureMessages = error ? [String(error.stack || error)] : [];
    const result = { title: titles.pop(), ancestorTitles: titles, status, failureMessages };
    testResults.push({ name: test.file || "", assertionResults: [result] });
  };
  runner.suite.suites = runner.suite.suites.filter((suite) => isWanted(suite.file));
  runner.on("pass", record("passed"));
  runner.on("fail", record("failed"));
  runner.on("pending", record("pending"));
  runner.on("end", () => fs.writeFileSync(report, JSON.stringify({ testResults })));
}

if (!folder || !require("worker_threads").isMainThread) {
  // There is nothing to report.
} else if (process.env.NODE_TEST_CONTEXT) {
  // node:test starts a process for each file, and prints the results itself.
  claimReport();
  if (!isWanted(script)) process.exit(0);
} else if (/\/jest(\.js)?$/.test(script) && !hasOption(/^--(json|outputFile)/)) {
  const patterns = only.map((file) => file.replace(/[^\w/-]/g, "."));
  const added = [...patterns, "--json", `--outputFile=${claimReport()}`];
  process.argv.splice(2, 0, ...added);
  // Jest reads its arguments as soon as it is loaded. Tests in the same process must not see ours.
  const takeBack = () => (process.mainModule ? process.argv.splice(2, added.length) : setImmediate(takeBack));
  setImmediate(takeBack);
} else if (/\/vitest(\.mjs)?$/.test(script) && !hasOption(/^--(outputFile|reporter=json|$)/)) {
  // One file for all reporters in the settings beats one for each here, and would get our report.
  const option = hasOption(/^--reporter/) ? "--outputFile.json" : "--outputFile";
  if (!hasOption(/^--reporter/)) process.argv.push("--reporter=default");
  process.argv.push("--reporter=json", `${option}=${claimReport()}`, ...only);
} else if (/\/_?mocha(\.js|\/lib\/cli\/cli(\.js)?)?$/.test(script)) {
  // Every version of mocha announces its runner with this event, whatever the reporter.
  const { prototype } = require("events");
  const emit = prototype.emit;
  prototype.emit = function (event, ...rest) {
    if (event === "start" && this.suite) {
      prototype.emit = emit;
      followMocha(this);
    }
    return emit.call(this, event, ...rest);
  };
}
