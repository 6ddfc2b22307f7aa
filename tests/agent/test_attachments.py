"""Images and reasoning: sent back whole, after any crash, and stored once."""

import base64
from contextlib import closing
from dataclasses import dataclass

import pytest

from agent.support import call, die, scripted, was_killed
from onceward import Agent, Image, InvalidInput, Node, Refused, Reply, Runs, Workflow, tool
from onceward.stores.urls import open_backend
from stores.legible import all_records


def picture(name):
    return Image(b"\x89PNG\r\n\x1a\n" + name.encode() * 99)


def recording(model, seen):
    return lambda request: seen.append(list(request.messages)) or model(request)


@tool(effect_class="pure")
def camera(number: int) -> list:
    return [f"Shot {number}", picture(f"shot{number}")]


def thinker(world, seen, dies_at=None):
    def model(request):
        seen.append(list(request.messages))
        turn = sum(it.role == "assistant" for it in request.messages)
        if turn == dies_at:
            die()
        return Reply("Seen.", [call("camera", number=turn)] * (turn < 3), 9, reasoning=f"thought {turn}.")

    return world.agent(model, camera)


def die_in_the_third_call(world):
    thinker(world, [], dies_at=2).run("Look", run_id="r", images=[picture("prompt")])


def test_after_a_kill_all_is_sent_back_and_each_is_stored_once(each_world, spawn):
    assert was_killed(spawn(die_in_the_third_call, each_world))
    with thinker(each_world, seen := []) as agent:
        outcome = agent.run(run_id="r")
        assert agent.runs.status("r").messages == outcome.messages
    pictures = [picture(it) for it in ("prompt", "shot0", "shot1", "shot2")]
    assert [image for it in seen[-1] for image in it.images] == pictures
    assert [it.reasoning for it in outcome.messages if it.reasoning] == [f"thought {n}." for n in range(4)]
    assert seen[-1] == outcome.messages[:-1] and seen[-1][2].content == '["Shot 0","[image: image/png]"]'
    with closing(open_backend(each_world.url)) as store:
        stored = all_records(store)
    assert [stored.count(it) for it in (b"thought 1.", *(base64.b64encode(it.data) for it in pictures))] == [
        1
    ] * 5


@dataclass
class Page:
    title: str
    figures: dict


@pytest.mark.parametrize(
    ("result", "text", "count"),
    [
        (picture("a"), "[image: image/png]", 1),
        (Page("T", {"f": picture("a")}), '{"title":"T","figures":{"f":"[image: image/png]"}}', 1),
        ("[image: image/png]", "[image: image/png]", 0),
        ({"!text": "a", "!images": []}, '{"!text":"a","!images":[]}', 0),
    ],
)
def test_an_image_is_found_anywhere_in_a_result_and_the_story_shows_only_text(world, result, text, count):
    def read():
        return result

    message = world.agent(scripted([call("read")]), read).run("Read", run_id="r").messages[2]
    assert (message.content, message.images) == (text, (picture("a"),) * count)
    with Runs(world.url) as runs:
        assert text in [it.data.get("result") for it in runs.log("r")]


def test_a_result_that_is_shown_as_a_preview_keeps_its_image(world):
    def read():
        return ["x" * 60_000, picture("a")]

    message = world.agent(scripted([call("read")]), read).run("Read").messages[2]
    assert "Preview" in message.content and message.images == (picture("a"),)


def test_images_take_room_and_the_prompt_keeps_its_own_through_compaction(world):
    shots = iter(range(40))

    def model(request):
        return Reply("Seen.", [call("camera", number=it) for it in [next(shots, None)] if it is not None], 9)

    agent = world.agent(recording(model, seen := []), camera, max_context_tokens=10_000, max_turns=50)
    assert agent.run("Look", images=[picture("prompt")]).state == "completed"
    assert max(sum(len(it.images) for it in messages) for messages in seen) <= 6
    for number, messages in enumerate(seen[1:]):
        assert messages[0].images == (picture("prompt"),)
        assert [it for it in messages if it.role == "tool"][-1].images == (picture(f"shot{number}"),)


def test_images_that_cannot_fit_are_left_out_and_the_model_is_told(world):
    def album():
        return [picture(str(it)) for it in range(9)]

    world.agent(recording(scripted([call("album")]), seen := []), album, max_context_tokens=5000).run("Look")
    assert not seen[-1][-1].images and "images are left out" in seen[-1][-1].content


def test_a_workflow_passes_the_prompts_images_on_and_an_agent_does_not(world):
    helper = Agent(recording(scripted(), below := []))
    graph = call("start_workflow", nodes=[{"node_id": "n", "task": {"goal": "Help."}}])
    node = Agent(recording(scripted([graph]), seen := []), agents={"helper": helper})
    Workflow({"a": Node(node, "Look.")}, store=world.url).run("Go", images=[picture("a")])
    assert (seen[0][0].images, below[0][0].images) == ((picture("a"),), ())


def test_other_images_under_one_id_are_refused(world):
    agent = world.agent(scripted())
    for _ in range(2):
        assert agent.run("Look", run_id="r", images=[picture("a")]).text == "done"
    with pytest.raises(Refused, match="other images"):
        agent.run("Look", run_id="r", images=[picture("b")])


def test_what_is_no_image_is_refused(world, tmp_path):
    (tmp_path / "a").write_bytes(b"GIF89a...")
    assert Image.read(tmp_path / "a").media_type == "image/gif"
    with pytest.raises(InvalidInput, match=r"Image\.read"):
        Image("a.png")
    with pytest.raises(InvalidInput, match="a list of Image"):
        world.agent(scripted()).run("Look", images=["a.png"])
