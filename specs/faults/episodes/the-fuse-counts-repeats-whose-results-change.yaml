title: Counterexample to SHOWN-1
simulate: agents
seed: 3885262159
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [{tool: look, order: "\u167C\x80\x14\x14\x14\U00090783\x14", padding: 300}]}
- {calls: [{tool: look, order: "\u167C\x80\x14\x14\x14\U00090783\x14", padding: 300}]}
- {calls: [{tool: look, order: "\u167C\x80\x14\x14\x14\U00090783\x14", padding: 300}]}
- {calls: [{tool: look, order: "\u167C\x80\x14\x14\x14\U00090783\x14", padding: 300}]}
- {calls: [{tool: look, order: "\u167C\x80\x14\x14\x14\U00090783\x14", padding: 300}]}
