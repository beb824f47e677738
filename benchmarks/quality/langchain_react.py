"""LangChain's ReAct agent with its standard prompt. It gets only the two tools that the questions need."""

from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_classic.agents.mrkl.prompt import FORMAT_INSTRUCTIONS, PREFIX, SUFFIX
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import Tool
from langchain_openai import ChatOpenAI

import agent
from agent.tools.calculator import calculator
from benchmarks.quality.harness import MAX_REPLY_TOKENS, MAX_STEPS, Attempt, compete
from benchmarks.quality.questions import check_stock

PROMPT = PromptTemplate.from_template("\n\n".join([PREFIX, "{tools}", FORMAT_INSTRUCTIONS, SUFFIX]))


def adapted(tool: agent.Tool, usage: str) -> Tool:
    """The same code as Thinkaloud runs, behind the one string that this agent passes."""
    (parameter,) = tool.parameters["required"]

    async def run(text: str) -> str:
        try:
            return await tool.run({parameter: text.strip(" \n\"'`")}, agent.Context())
        except agent.ToolError as error:
            return str(error)

    return Tool(tool.name, None, f"{tool.description} {usage}", coroutine=run)


TOOLS = [
    adapted(calculator, "The input is one expression, such as 48 * 365."),
    adapted(agent.tool(check_stock), "The input is the item's name, such as nozzles."),
]


async def attempt(question: str, model: str, base_url: str) -> Attempt:
    # Ollama reads max_tokens only, and ChatOpenAI would rename it.
    cap = {"max_tokens": MAX_REPLY_TOKENS}
    llm = ChatOpenAI(
        model=model, base_url=base_url, api_key="none", temperature=0, extra_body=cap, stream_usage=True
    )
    executor = AgentExecutor(
        agent=create_react_agent(llm, TOOLS, PROMPT),
        tools=TOOLS,
        handle_parsing_errors=True,
        max_iterations=MAX_STEPS + 1,  # it counts the answer as a step
        return_intermediate_steps=True,
    )
    with get_usage_metadata_callback() as meter:
        outcome = await executor.ainvoke({"input": question})
    (usage,) = meter.usage_metadata.values()
    steps = [f"{action.log} -> {result}" for action, result in outcome["intermediate_steps"]]
    return Attempt(outcome["output"], usage["input_tokens"], usage["output_tokens"], steps)


if __name__ == "__main__":
    compete("langchain", attempt)
