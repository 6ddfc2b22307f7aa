from stores import agent_campaign
from stores.campaign_crew import command

command(
    agent_campaign.__doc__,
    lambda url, folder, server, options: agent_campaign.run(url, folder, options.kills, options.seed),
)
