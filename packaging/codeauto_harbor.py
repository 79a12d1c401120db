"""codeauto as an agent for Harbor, which runs Terminal-Bench and SWE-bench. docs/automation.md has the command."""

import json
import shlex
from pathlib import Path
from typing import Any

from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

PROGRAM = "/installed-agent/codeauto"
RESULT = "codeauto.json"
# It stopped at a limit, or left work. The task's verifier still judges what is there.
UNFINISHED = 3


class Chat(BaseInstalledAgent):
    """One headless turn. `binary` is a static Linux build on this machine, and `flags` are more arguments for it."""

    def __init__(self, logs_dir: Path, binary: str, flags: str = "", **options: Any) -> None:
        super().__init__(logs_dir, **options)
        self.binary = Path(binary).expanduser()
        self.flags = shlex.split(flags)

    @staticmethod
    def name() -> str:
        return "codeauto"

    def get_version_command(self) -> str:
        return f"{PROGRAM} --version | cut -d' ' -f2"

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("git", "ca_certificates"))
        await environment.upload_file(self.binary, PROGRAM)
        await self.exec_as_root(environment, f"chmod 755 {PROGRAM}")

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        await self.start(environment, [f"--print={instruction}", "--output-format=json"])

    async def start(self, environment: BaseEnvironment, arguments: list[str]) -> None:
        provider, _, model = (self.model_name or "").partition("/")
        if not model:
            raise ValueError("Name the model with its provider, as in -m anthropic/claude-sonnet-5.")
        command = shlex.join([PROGRAM, *arguments, f"--provider={provider}", f"--model={model}", "--permission-mode=bypass", *self.flags])
        logs = self.environment_logs_dir
        # The container is the sandbox, and tasks install packages and start services in it.
        variables = {"CODEAUTO_SANDBOX": "off"}
        await self.exec_as_agent(environment, f"{command} < /dev/null > {logs}/{RESULT} || [ $? = {UNFINISHED} ]", variables)

    def populate_context_post_run(self, context: AgentContext) -> None:
        file = self.logs_dir / RESULT
        # There is none if the turn ran out of time.
        if file.exists() and file.stat().st_size:
            self.count(json.loads(file.read_text()), context)

    def count(self, result: dict[str, Any], context: AgentContext) -> None:
        usage = result["usage"]
        context.n_cache_tokens = usage["cache_read_input_tokens"]
        context.n_input_tokens = usage["input_tokens"] + usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
        context.n_output_tokens = usage["output_tokens"]
        context.cost_usd = result["total_cost_usd"]


class Autodev(Chat):
    """The task as the goal of a run. Only what passes the gates reaches the files that the verifier sees."""

    @staticmethod
    def name() -> str:
        return "codeauto-autodev"

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        # A run begins from a commit, and many tasks have none.
        await self.exec_as_agent(
            environment,
            "{ git rev-parse --git-dir || git init -q; } && git config user.name codeauto && git config user.email codeauto@example.invalid"
            " && git add -A && git commit -q --allow-empty --no-verify -m 'Start the task'",
        )
        await self.start(environment, ["autodev", "run", f"--goal={instruction}", "--draft", "--yes", "--no-docs", "--json"])

    def count(self, result: dict[str, Any], context: AgentContext) -> None:
        context.cost_usd = result["cost_usd"]
        context.metadata = {key: result[key] for key in ("status", "done", "total", "tokens")}
