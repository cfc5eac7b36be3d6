import networkx as nx

import cbr


def chain(labels, kind=nx.Graph):
    graph = nx.path_graph(len(labels), kind)
    nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    return graph


def test_contract():
    cbr.testing.check_local("labelled-graph", [chain("CCO"), chain("COC"), chain("N", nx.DiGraph)])


def test_labels_structure_and_direction_count():
    measure = cbr.create("local", "labelled-graph", depth=1)
    assert measure(chain("CCO"), chain("OCC")) == 1
    # The three labels are shared, and none of the six neighbourhoods.
    assert measure(chain("CCO"), chain("COC")) == 3 / 9
    assert measure(chain("CO", nx.DiGraph), chain("OC", nx.DiGraph)) == 2 / 6
