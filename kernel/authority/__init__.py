"""The authority runtime. `steps.advance` is the way in; the rules are stated in `model/authority`."""
