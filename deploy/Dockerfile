# Untried: no Docker engine has built this. Build it from the checkout's root.
FROM python:3.14-slim
COPY pyproject.toml README.md LICENSE /source/
COPY prompts /source/prompts
COPY src /source/src
RUN pip install --no-cache-dir '/source[all]' && useradd --create-home --uid 1000 agenttest
USER agenttest
ENV AGENTTEST_WORKSPACE=/workspace
WORKDIR /workspace
ENTRYPOINT ["agenttest"]
