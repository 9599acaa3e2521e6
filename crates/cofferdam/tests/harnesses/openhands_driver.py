"""The least that makes an agent of OpenHands, which is a library."""

import os

import openhands.tools.file_editor  # importing registers the tools
import openhands.tools.terminal  # noqa: F401
from openhands.sdk import LLM, Agent, Conversation, Tool
from openhands.sdk.hooks import HookConfig


def main() -> None:
    llm = LLM(model="openai/scripted", base_url=os.environ["LLM_BASE_URL"], api_key=os.environ["LLM_API_KEY"])
    agent = Agent(llm=llm, tools=[Tool(name="terminal"), Tool(name="file_editor")])
    hooks = HookConfig.load(working_dir=os.getcwd())
    talk = Conversation(agent=agent, workspace=os.getcwd(), visualizer=None, stuck_detection=False, hook_config=hooks)
    talk.send_message("fix the cart")
    talk.run()
    talk.close()


if __name__ == "__main__":
    main()
