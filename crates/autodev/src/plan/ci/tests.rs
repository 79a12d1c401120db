//! Each table has a project's files, and what is read from them.

fn read(files: &[(&str, &str)], folder: &str) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        crate::disk::write(&root.path().join(path), text.as_bytes()).unwrap();
    }
    let commands = super::commands(root.path(), folder).into_iter();
    commands
        .map(|it| it.obstacle.map_or(it.text.clone(), |reason| format!("{} # {reason}", it.text)))
        .collect()
}

const WORKFLOW: &str = r#"
on: [push, pull_request]
env: {FORCE_COLOR: 1}
jobs:
  main:
    runs-on: ${{ matrix.os }}
    strategy: {matrix: {os: [windows-latest, ubuntu-latest], suite: [unit, e2e]}}
    steps:
      - uses: actions/checkout@v4
      - uses: golangci/golangci-lint-action@v6
      - run: |
          python -m pip install --upgrade pip
          npm ci && npx playwright install && dotnet test -c Release
          bandit . || true
          ruff check .   # style
          npm run test:${{ matrix.suite }}
      - name: Migrations
        run: ./manage.py makemigrations --check
        working-directory: server
        env: {MODE: a b}
      - run: npm run build
      - run: make docs
      - run: npm run e2e-test
        env: {KEY: "${{ secrets.KEY }}"}
      - run: mypy
        continue-on-error: true
      - run: eslint --since ${{ github.base_ref }}
      - run: tsc
        if: github.ref == 'refs/heads/main'
  shared: {uses: ./.github/workflows/shared.yml}
  ship:
    environment: production
    steps: [{run: make check}]
"#;

#[test]
fn a_workflow_gives_its_checks_and_a_reason_for_each_other_command() {
    let expected = [
        "golangci/golangci-lint-action@v6 # it is an action, which only GitHub runs",
        "dotnet test -c Release",
        "bandit . || true # CI lets it fail",
        "ruff check .   # style",
        "npm run test:unit",
        "export MODE='a b' && cd server && ./manage.py makemigrations --check",
        "npm run build # it publishes or deploys",
        "make docs # neither it nor its job is named as a check",
        "npm run e2e-test # it needs a secret",
        "mypy # CI lets it fail",
        "eslint --since ${{ github.base_ref }} # it needs a value that only CI has",
        "tsc # it does not run for every pull request",
        "cargo clippy",
        "make check # its job deploys",
    ];
    for workflow in [WORKFLOW.to_owned(), format!("\u{feff}{}", WORKFLOW.replace('\n', "\r\n"))] {
        let files = [
            (".github/workflows/ci.yml", &*workflow),
            (
                ".github/workflows/shared.yml",
                "on: workflow_call\njobs: {a: {steps: [{run: cargo clippy}]}}",
            ),
            (
                ".github/workflows/tags.yml",
                "on: {push: {tags: ['*']}}\njobs: {a: {steps: [{run: cargo test}]}}",
            ),
            ("package.json", r#"{"scripts": {"build": "tsc", "postbuild": "sh out.sh"}}"#),
            ("out.sh", "npx wrangler deploy"),
        ];
        assert_eq!(read(&files, ""), expected);
    }
}

#[test]
fn a_pipeline_is_read_with_what_it_includes_and_extends() {
    let pipeline = r#"
include: [{local: /ci/base.yml}, {template: SAST.gitlab-ci.yml}]
.shared: &shared
  before_script: [pip install -r requirements.txt, cd app]
lint:
  <<: *shared
  script: [flake8, !reference [.types, script]]
unit:
  extends: .tests
  variables: {LEVEL: 2}
image:
  script: docker build .
nightly:
  rules: [{if: $CI_PIPELINE_SOURCE == "schedule"}]
  script: tox
smoke test:
  script: ./smoke --token $API_TOKEN
"#;
    let base = ".types: {script: [mypy]}\n.tests: {only: [merge_requests], script: [pytest]}";
    let expected = [
        r#"include: {"template":"SAST.gitlab-ci.yml"} # it is outside the project"#,
        "cd .. && cd app && flake8",
        "cd .. && cd app && mypy",
        "export LEVEL=2 && cd .. && pytest",
        "cd .. && docker build . # it runs docker, which reaches outside the sandbox",
        "cd .. && tox # it does not run for every merge request",
        "cd .. && ./smoke --token $API_TOKEN # it needs a secret",
    ];
    assert_eq!(read(&[(".gitlab-ci.yml", pipeline), ("ci/base.yml", base)], "app/"), expected);
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let found = read(&[(".github/workflows/ci.yml", "jobs: [a")], "");
    assert!(found[0].starts_with(".github/workflows/ci.yml # it cannot be read"), "{found:?}");
}
