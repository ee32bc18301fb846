image: {registry: lab.invalid}
images: {registry: lab.invalid, bashBusybox: {tag: lab}}
etcdVersions: [{version: 3.4.23, imageTag: lab}]
