def stop_sweeping(stack):
    """Turns the sweeper's schedule off, for a test that a sweep at the wrong moment would spoil."""
    client = stack.session.client("events")
    (rule,) = (rule["Name"] for rule in client.list_rules(NamePrefix=stack.name)["Rules"] if "Sweep" in rule["Name"])
    client.disable_rule(Name=rule)
