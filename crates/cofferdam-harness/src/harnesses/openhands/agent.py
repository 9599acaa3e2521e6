"""OpenHands is a library. This makes an agent of it, which takes its prompt from standard input."""

import os
import sys

import openhands.tools.file_editor  # importing registers the tools
import openhands.tools.terminal  # noqa: F401
from openhands.sdk import LLM, Agent, Conversation, Tool
from openhands.sdk.hooks import HookConfig


def main() -> None:
    if "LLM_MODEL" not in os.environ:
        sys.exit("set LLM_MODEL to the model that OpenHands is to use")
    llm = LLM(model=os.environ["LLM_MODEL"], base_url=os.getenv("LLM_BASE_URL"), api_key=os.getenv("LLM_API_KEY"))
    agent = Agent(llm=llm, tools=[Tool(name="terminal"), Tool(name="file_editor")])
    # The user's file holds cofferdam's hooks, and a project's own would take its place.
    hooks = HookConfig.load(path=os.path.expanduser("~/.openhands/hooks.json"))
    talk = Conversation(agent=agent, workspace=os.getcwd(), hook_config=hooks)
    talk.send_message(sys.stdin.read())
    talk.run()
    talk.close()


if __name__ == "__main__":
    main()
